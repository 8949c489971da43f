- op: f
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: 'csrc\f.cc'}
