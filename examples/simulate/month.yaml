seed: 7
span: 30d
classes:
  - name: experiment
    queues: [vision, speech]
    every: {mean: 30m}
    duration: {median: 40m, sigma: 1.2, max: 1d}
    requests: {one_of: ["gpu=0.5", "gpu=1", "gpu=4"], weights: [2, 6, 2]}
    time_limit_factor: 2
  - name: training
    queue: vision
    every: {mean: 12h}
    duration: {min: 4h, max: 20h}
    pods: {one_of: [2, 4]}
    requests: gpu=8
    time_limit: 1d
    checkpoints: true
