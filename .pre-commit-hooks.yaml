- id: tileport-check
  name: tileport check
  description: Lint Triton kernels for removed APIs, descriptor hazards and the conversion contract.
  entry: tileport check
  language: python
  types: [python]
  require_serial: true
