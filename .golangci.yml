version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - io.WriteString(net/http.ResponseWriter)
    gocritic:
      disabled-checks: [ifElseChain, appendAssign]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: var-naming
        - name: indent-error-flow
        - name: superfluous-else
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    goimports:
      local-prefixes: [rlog]
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
