version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    misspell:
      locale: UK
      mode: restricted # comments only: HTTP, CSS and SQL spell their names the American way
      ignore-rules: [authorization, unauthorized, dialog, dialogs, catalog, catalogs]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: file-length-limit
          arguments: [{max: 400}]
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    # Imports point one way: web -> views -> models <- scheduler.
    depguard:
      rules:
        models:
          files: ["${base-path}/models/**"]
          deny:
            - {pkg: postern/web, desc: models imports nothing above it}
            - {pkg: postern/views, desc: models imports nothing above it}
            - {pkg: postern/scheduler, desc: models imports nothing above it}
        # Within models, each package may import the shared packages and those in its own list.
        models-shared:
          files: ["${base-path}/models/*.go"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/redact]
          deny: [{pkg: postern/models/, desc: the stores import models}]
        models-contract:
          files: ["${base-path}/models/contract/**", "${base-path}/models/template/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/template]
          deny: [{pkg: postern/models, desc: contracts are pure functions}]
        models-database:
          files: ["${base-path}/models/database/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/dburl]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-audit-idempotency-settings:
          files: ["${base-path}/models/audit/**", "${base-path}/models/idempotency/**", "${base-path}/models/settings/**", "${base-path}/models/jsontree/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-queue-auth-catalog-retention:
          files: ["${base-path}/models/queue/**", "${base-path}/models/auth/**", "${base-path}/models/catalog/**", "${base-path}/models/retention/**", "${base-path}/models/usage/**", "${base-path}/models/overview/**", "${base-path}/models/erasure/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit, postern/models/settings, postern/models/jsontree]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-receivers-ingest-health:
          files: ["${base-path}/models/receivers/**", "${base-path}/models/ingest/**", "${base-path}/models/health/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/template, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit, postern/models/queue, postern/models/settings, postern/models/redact, postern/models/idempotency]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-history:
          files: ["${base-path}/models/history/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit, postern/models/receivers, postern/models/queue]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-redelivery:
          files: ["${base-path}/models/redelivery/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit, postern/models/history, postern/models/receivers, postern/models/queue]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        models-sites:
          files: ["${base-path}/models/sites/**"]
          list-mode: lax
          allow: [postern/models/message, postern/models/contract, postern/models/wait, postern/models/sitelimit, postern/models/database, postern/models/audit, postern/models/auth, postern/models/receivers]
          deny: [{pkg: postern/models/, desc: see the import directions in docs/architecture.md}]
        views:
          files: ["${base-path}/views/**"]
          deny:
            - {pkg: postern/web, desc: web imports views}
            - {pkg: postern/scheduler, desc: views only shows what models holds}
        web:
          files: ["${base-path}/web/**"]
          deny:
            - {pkg: postern/scheduler, desc: cmd/postern hands web what it needs of the scheduler}
        scheduler:
          files: ["${base-path}/scheduler/**"]
          deny:
            - {pkg: postern/web, desc: scheduler stands on models alone}
            - {pkg: postern/views, desc: scheduler stands on models alone}
        queries:
          files: ["${base-path}/web/**", "${base-path}/views/**", "${base-path}/scheduler/**"]
          deny:
            - {pkg: gorm.io, desc: every query lives in models}
            - {pkg: github.com/jackc/pgx, desc: every query lives in models}
        receiver-kit:
          files: ["${base-path}/web/receiver/**"]
          list-mode: strict
          allow: [$gostd]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and their support packages may put any layers together.
      - linters: [depguard]
        path: _test\.go$|^(web/webtest|models/modeltest|models/dbtest)/

formatters:
  enable: [gofumpt, goimports]
  settings:
    gofumpt:
      module-path: postern
    goimports:
      local-prefixes: [postern]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
