- op: viterbi
  doc: The best path's score, its last state, and each step's back pointers.
  args:
    emission: T[..., steps, states]
    transition: T[states, states]
  returns:
    score: T[...]
    last: int64[...]
    back: int32[..., steps, states]
  requires: steps > 0
  formula: |
    best[t, s] = emission[t, s] + (
        max(best[t - 1, p] + transition[p, s] for p in range(states)) if t > 0 else 0)
    score = max(best[steps - 1, s] for s in range(states))
    last = argmax(best[steps - 1, s] for s in range(states))
    back[t, s] = argmax(best[t - 1, p] + transition[p, s] for p in range(states)) if t > 0 else -1
