"""Static facts about buffers: liveness, view flow and origins."""

from memlab.analysis.flow import Edge, Flow, Origin
from memlab.analysis.liveness import Liveness
from memlab.analysis.origins import Answer, Origins
from memlab.analysis.whole_module import Analysis

__all__ = ["Analysis", "Answer", "Edge", "Flow", "Liveness", "Origin", "Origins"]
