# A week of training jobs, whose time limits are half as long again as they run.
span: 7d
classes:
  - name: training
    queue: research
    every: {mean: 45m}
    duration: {median: 3h, sigma: 0.7, max: 12h}
    pods: {one_of: [1, 2], weights: [3, 1]}
    requests: {one_of: ["nvidia.com/gpu=8", "nvidia.com/gpu=4"], weights: [3, 1]}
    time_limit_factor: 1.5
