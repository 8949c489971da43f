- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  fromula: y[i] = x[i] + oops
  colour: red

- name: g
  inputs: {x: "T[...]"}
  return: {y: "T[...]"}
  formula: y = x
