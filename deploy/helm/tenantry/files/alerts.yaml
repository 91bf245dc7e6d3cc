# An alert never resolves only because Tenantry can no longer look. So after "or", each rule repeats the alerts of its
# own that are firing, for as long as what they are about cannot be seen.
groups:
  - name: tenantry
    rules:
      # Exists while some stores have no worker that reports on them.
      - record: tenantry:leaderless
        expr: sum(tenantry_leader) < max(tenantry_shards) or absent(tenantry_leader)
      # These exist for each store whose items, or whose sizes, cannot be seen.
      - record: tenantry:items_unseen
        expr: max by (namespace, store) (tenantry_store_items_seen) == 0
      - record: tenantry:usage_unseen
        expr: max by (namespace, store) (tenantry_store_usage_seen) == 0

      - alert: TenantryHasNoLeader
        expr: tenantry:leaderless
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'A shard has no worker that is reconciling, so its drift is not repaired.'
          runbook_url: docs/guides/runbooks.md#tenantryhasnoleader
      - alert: TenantryStoreFailing
        expr: |
          max by (namespace, store) (tenantry_store_failing) > 0
          or max by (namespace, store) (ALERTS{alertname="TenantryStoreFailing", alertstate="firing"})
            and on () tenantry:leaderless unless on (namespace, store) tenantry_store_failing
          or max by (namespace, store) (ALERTS{alertname="TenantryStoreFailing", alertstate="firing"})
            and on (namespace, store) (tenantry_store_on_hold > 0)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Tenantry cannot use the store {{ $labels.namespace }}/{{ $labels.store }}, so nothing on it is changed, repaired or watched. Its status says why.'
          runbook_url: docs/guides/runbooks.md#tenantrystorefailing
      - alert: TenantryTierUnhealthy
        expr: |
          max by (namespace, store, tier) (tenantry_tier_healthy) < 1
          or max by (namespace, store, tier) (ALERTS{alertname="TenantryTierUnhealthy", alertstate="firing"}) and on (namespace, store) tenantry:items_unseen
          or max by (namespace, store, tier) (ALERTS{alertname="TenantryTierUnhealthy", alertstate="firing"}) and on () tenantry:leaderless
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'Tier {{ $labels.tier }} of {{ $labels.namespace }}/{{ $labels.store }} is not Ready. Objects in it may be unreadable.'
          runbook_url: docs/guides/runbooks.md#tenantrytierunhealthy
      - alert: TenantryTransitionsFailing
        expr: |
          max by (namespace, store, tier, cause) (tenantry_tier_transitions_failing) > 0
          or max by (namespace, store, tier, cause) (ALERTS{alertname="TenantryTransitionsFailing", alertstate="firing"}) and on (namespace, store) tenantry:items_unseen
          or max by (namespace, store, tier, cause) (ALERTS{alertname="TenantryTransitionsFailing", alertstate="firing"}) and on () tenantry:leaderless
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Some objects of {{ $labels.namespace }}/{{ $labels.store }} do not move to tier {{ $labels.tier }}, and stay readable. The likely cause is {{ if eq $labels.cause "ObjectLock" }}locked objects, and a remote bucket without object lock{{ else }}objects with an Expires header, or a remote that is full{{ end }}. The Tier''s status says more.'
          runbook_url: docs/guides/runbooks.md#tenantrytransitionsfailing
      - alert: TenantryItemsNotReady
        expr: |
          max by (namespace, store, kind) (tenantry_items_not_ready) > 0
          or max by (namespace, store, kind) (ALERTS{alertname="TenantryItemsNotReady", alertstate="firing"}) and on (namespace, store) tenantry:items_unseen
          or max by (namespace, store, kind) (ALERTS{alertname="TenantryItemsNotReady", alertstate="firing"}) and on () tenantry:leaderless
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Some of kind {{ $labels.kind }} on {{ $labels.namespace }}/{{ $labels.store }} are not Ready. Run tenantry status -A.'
          runbook_url: docs/guides/runbooks.md#tenantryitemsnotready
      - alert: TenantryKeepsRepairingDrift
        expr: |
          sum by (kind) (increase(tenantry_drift_repairs_total[1h])) > 10
          or max by (kind) (ALERTS{alertname="TenantryKeepsRepairingDrift", alertstate="firing"}) and on () (tenantry:items_unseen or tenantry:leaderless)
        labels: { severity: warning }
        annotations:
          summary: 'Something else keeps changing what a {{ $labels.kind }} declares.'
          runbook_url: docs/guides/runbooks.md#tenantrykeepsrepairingdrift
      # A bucket's namespace is its team's, so only the name of its store is known here.
      - alert: TenantryQuotaNearlyFull
        expr: |
          max by (namespace, store, bucket) (tenantry_bucket_bytes) / max by (namespace, store, bucket) (tenantry_bucket_quota_bytes) > 0.9
          or max by (namespace, store, bucket) (ALERTS{alertname="TenantryQuotaNearlyFull", alertstate="firing"}) and on (store) tenantry:usage_unseen unless on (namespace, store, bucket) tenantry_bucket_bytes
          or max by (namespace, store, bucket) (ALERTS{alertname="TenantryQuotaNearlyFull", alertstate="firing"}) and on (namespace, store, bucket) (tenantry_bucket_quota_bytes unless tenantry_bucket_bytes)
          or max by (namespace, store, bucket) (ALERTS{alertname="TenantryQuotaNearlyFull", alertstate="firing"}) and on () tenantry:leaderless
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Bucket {{ $labels.bucket }} of namespace {{ $labels.namespace }} has used over 90% of its quota.'
          runbook_url: docs/guides/runbooks.md#tenantryquotanearlyfull
      # After a gap, it takes the whole window to see that no more copies fail.
      - alert: TenantryReplicationFailing
        expr: |
          max by (namespace, store, bucket) (delta(tenantry_replication_failures[30m])) > 0
          or max by (namespace, store, bucket) (ALERTS{alertname="TenantryReplicationFailing", alertstate="firing"}) and on (namespace, store) last_over_time(tenantry:usage_unseen[30m])
          or max by (namespace, store, bucket) (ALERTS{alertname="TenantryReplicationFailing", alertstate="firing"}) and on () last_over_time(tenantry:leaderless[30m])
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Copies from bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.store }} keep failing.'
          runbook_url: docs/guides/runbooks.md#tenantryreplicationfailing
      # A store that has been counted has this series, even at 0.
      - alert: TenantryBucketPublicUndeclared
        expr: |
          max by (namespace, store) (tenantry_public_buckets{declared="false"}) > 0
          or max by (namespace, store) (ALERTS{alertname="TenantryBucketPublicUndeclared", alertstate="firing"}) and on (namespace, store) tenantry_store_failing unless on (namespace, store) tenantry_public_buckets{declared="false"}
          or max by (namespace, store) (ALERTS{alertname="TenantryBucketPublicUndeclared", alertstate="firing"}) and on () tenantry:leaderless
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: 'Buckets on {{ $labels.namespace }}/{{ $labels.store }} are public, and no Bucket asks for that. Run tenantry audit --cluster.'
          runbook_url: docs/guides/runbooks.md#tenantrybucketpublicundeclared
      - alert: TenantryUndeclaredItems
        expr: |
          max by (namespace, store, kind) (tenantry_undeclared_items) > 0
          or max by (namespace, store, kind) (ALERTS{alertname="TenantryUndeclaredItems", alertstate="firing"}) and on (namespace, store) tenantry_store_failing unless on (namespace, store, kind) tenantry_undeclared_items
          or max by (namespace, store, kind) (ALERTS{alertname="TenantryUndeclaredItems", alertstate="firing"}) and on () tenantry:leaderless
        for: 1h
        labels: { severity: info }
        annotations:
          summary: 'Some of kind {{ $labels.kind }} are on {{ $labels.namespace }}/{{ $labels.store }} with no resource. Run tenantry audit --cluster.'
          runbook_url: docs/guides/runbooks.md#tenantryundeclareditems
      - alert: TenantryKeysOld
        expr: |
          count by (namespace, store) (tenantry_key_age_seconds > 90 * 86400) > 0
          or max by (namespace, store) (ALERTS{alertname="TenantryKeysOld", alertstate="firing"}) and on (store) tenantry:items_unseen
          or max by (namespace, store) (ALERTS{alertname="TenantryKeysOld", alertstate="firing"}) and on () tenantry:leaderless
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'Keys of namespace {{ $labels.namespace }} on {{ $labels.store }} are older than 90 days. Give them a rotation.'
          runbook_url: docs/guides/runbooks.md#tenantrykeysold
      # Nothing tells a tenantry sts that is down from one that was uninstalled, so this is held for a day.
      - alert: TenantryStsFailing
        expr: |
          sum(rate(tenantry_sts_requests_total{result=~"ServiceUnavailable|InternalFailure"}[5m])) > 0
          or max(ALERTS{alertname="TenantryStsFailing", alertstate="firing"}) and absent(tenantry_sts_requests_total) and count(last_over_time(tenantry_sts_requests_total[1d]))
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'Pods that ask tenantry sts for a key get none. Its log has the cause.'
          runbook_url: docs/guides/runbooks.md#tenantrystsfailing
