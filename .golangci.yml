version: "2"
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # Error messages keep Cassandra's capitalised phrases, which clients match on.
      checks: [all, -ST1005]
    revive:
      enable-default-rules: true
      rules:
        - name: error-strings
          disabled: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
