# Written by ./run refresh.
code: 0a082660e23b
site: practice
jobs:
- {name: engines, ranks: 2, device: cpu, limit_s: 1800.0, seconds: 28.0, open_for: 0.25}
- {name: verify-loop, ranks: 2, device: cpu, limit_s: 300.0, seconds: 14.0}
- {name: verify-loop-1r, ranks: 1, device: cpu, limit_s: 300.0, seconds: 11.0}
- {name: verify-two_faults, ranks: 2, device: cpu, limit_s: 300.0, seconds: 19.0}
- {name: verify-unequal, ranks: 2, device: cpu, limit_s: 300.0, seconds: 29.0}
- {name: verify-classic, ranks: 2, device: cpu, limit_s: 300.0, seconds: 7.0}
- {name: fit, ranks: 2, device: cpu, limit_s: 600.0, seconds: 12.0}
- {name: keras_2, ranks: 2, device: cpu, limit_s: 600.0, seconds: 11.0}
- {name: verify-flag, ranks: 2, device: cpu, limit_s: 300.0, seconds: 8.0}
- {name: mirrored, device: cpu, limit_s: 600.0, seconds: 7.0}
- {name: verify-ddp, ranks: 2, device: cpu, limit_s: 300.0, seconds: 7.0}
- {name: verify-ddp-1r, ranks: 1, device: cpu, limit_s: 300.0, seconds: 6.0}
- {name: launchers.sh, batch: true, nodes: 1, ranks: 2, cpus_per_rank: 1, device: cpu, limit_s: 600.0, seconds: 2.0}
