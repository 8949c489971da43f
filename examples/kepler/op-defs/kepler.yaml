- op: kepler
  doc: Solves Kepler's equation, E - e sin(E) = M, for the eccentric anomaly E of an elliptic orbit.
  args:
    mean_anomaly: T[...]
    eccentricity: T[...]
  returns:
    anomaly: T[...]
  kernel: {cpu: rust}
  backward: _kepler_backward
  grad_order: 2

# Differentiating the equation gives (1 - e cos E) dE = dM + sin(E) de, with no need for the solver's steps.
- op: _kepler_backward
  args:
    mean_anomaly: T[...]
    eccentricity: T[...]
    anomaly: T[...]
    grad_anomaly: T[...]
  returns:
    grad_mean_anomaly: like(mean_anomaly)
    grad_eccentricity: like(eccentricity)
  formula: |
    scaled = grad_anomaly / (1 - eccentricity * cos(anomaly))
    grad_mean_anomaly += scaled
    grad_eccentricity += scaled * sin(anomaly)
