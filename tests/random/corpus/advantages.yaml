- op: advantages
  doc: Generalised advantage estimation, from the last step back.
  args:
    reward: T[..., steps]
    value: T[..., steps + 1]
    done: bool[..., steps]
    gamma: float = 0.99
  returns:
    advantage: T[..., steps]
  formula: |
    delta: float[steps]
    delta[t] = reward[t] - value[t] + (0 if done[t] else gamma * value[t + 1])
    advantage[t] = delta[t] + (0.45 * gamma * advantage[t + 1] if t + 1 < steps and not done[t] else 0)
