- op: f
  requires: "a" == mode
