recipe: tiny.yaml
seeds: [0]
set: {schedule.steps: 4, schedule.validations: 1}
rows:
  no edge loss: {loss.edge: 0}
