// Writing the output over the contracts file is refused.
func.func @f() { return }
