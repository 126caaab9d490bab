# A hybrid model from nothing to a report, in about 40 minutes. See docs/hybrid.md.
#     halocline run examples/double-gyre/hybrid.yaml
simulate: {case: double-gyre, spin_up: 500d, days: 2400, coarsen: 3}
baselines:
  core: core.yaml
train:
  periods: {training: 2001-05-15/2006-01-08, validation: 2006-01-09/2006-11-05}
  network: {name: hybrid, width: 48}
  hybrid.bound: 40  # The errors of a western boundary current are far above their RMS.
  loss.supervision_mode: pointwise_baseline
  training: {batch_size: 8, rollout_share: 1, validation_starts: 8, validation_steps: 30}
variants:
  single: &single
    training: {steps: 1500, rollout: 1, validate_every: 1500}
  six-days: &six-days
    from: single
    training: {steps: 100, rollout: 6, validate_every: 50}
    optimiser: {learning_rate: 1.5e-3, betas: [0.9, 0.99]}
  hybrid:
    from: six-days
    training: {steps: 100, rollout: 16, validate_every: 50, validation_steps: 60}
    optimiser: {learning_rate: 6.0e-4, betas: [0.9, 0.99]}
  six-days-detached:
    <<: *six-days
    hybrid.through_physics: false
  single-multiscale:
    <<: *single
    loss.supervision_mode: multiscale_lowpass
  six-days-multiscale:
    <<: *six-days
    from: single-multiscale
    loss.supervision_mode: multiscale_lowpass
forecast: {starts: 2006-11-06/2007-08-31, every: 19d, days: 100}
verify:
  climatology: 2001-05-15/2006-01-08
  references: [core]
