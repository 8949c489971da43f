op: f
formula: | y = x
