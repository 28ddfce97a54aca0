classes: mug,plate
device: auto
fit:
  max_objects: 80
  starts: 900
generator:
  samples: 1
  stability: 0.8
  weights: ''
hidden:
  calibration: ''
  min_probability: 0.05
library: ''
method: full
search:
  attempts: 2
  deadline: 0.0
  rounds: 10
seed: 7
unknown:
  range: 0.45
