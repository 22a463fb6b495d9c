import memlab
from memlab.widgets.session import pipeline_model


def test_a_large_program_keeps_one_stage_and_gives_the_same_answers(monkeypatch):
    trace = memlab.sample("refine_in_loop").deallocate()
    stages = range(len(trace))
    requests = [[topic, "main", stage] for topic in ("listing", "summary", "verdict") for stage in stages]
    small = memlab.Workbench(trace)._session
    expected = [small.answer(request) for request in requests]
    monkeypatch.setattr(pipeline_model, "_LARGE", 0)
    monkeypatch.setattr(pipeline_model.gc, "collect", int)
    large = memlab.Workbench(trace)._session
    first_check = trace[0].check()
    for request, answer in zip(requests, expected):
        large.make_room(request)
        assert large.answer(request) == answer
    assert large.main.outline()["isLarge"] and not small.main.outline()["isLarge"]
    assert trace[0].check() is not first_check
