version: "2"
run:
  build-tags: [topology, load, redisson, released, recipes]
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, nolintlint, unconvert, wastedassign]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
