- op: cube_root
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = sign(x) * abs(x) ** (1 / 3)
  backward: _cube_root_backward
  grad_order: 2

- op: _cube_root_backward
  args: {x: "T[...]", y: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += grad_y / (3 * y * y)
