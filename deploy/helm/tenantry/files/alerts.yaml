groups:
  - name: tenantry
    rules:
      - alert: TenantryHasNoLeader
        expr: sum(tenantry_leader) < max(tenantry_shards) or absent(tenantry_leader)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: 'A shard has no worker that is reconciling, so its drift is not repaired.' }
      - alert: TenantryTierUnhealthy
        expr: max by (namespace, store, tier) (tenantry_tier_healthy) < 1
        for: 10m
        labels: { severity: critical }
        annotations: { summary: 'Tier {{ $labels.tier }} of {{ $labels.namespace }}/{{ $labels.store }} is not Ready. Objects in it may be unreadable.' }
      - alert: TenantryTransitionsFailing
        expr: max by (namespace, store, tier, cause) (tenantry_tier_transitions_failing) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Some objects of {{ $labels.namespace }}/{{ $labels.store }} do not move to tier {{ $labels.tier }}, and stay readable. The likely cause is {{ if eq $labels.cause "ObjectLock" }}locked objects, and a remote bucket without object lock{{ else }}objects with an Expires header, or a remote that is full{{ end }}. The Tier''s status says more.' }
      - alert: TenantryItemsNotReady
        expr: sum by (kind, phase) (tenantry_items{phase!="Ready"} and on (instance) tenantry_leader == 1) > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: '{{ $value }} of kind {{ $labels.kind }} are {{ $labels.phase }}. Run tenantry status -A.' }
      - alert: TenantryKeepsRepairingDrift
        expr: sum by (kind) (increase(tenantry_drift_repairs_total[1h])) > 10
        labels: { severity: warning }
        annotations: { summary: 'Something else keeps changing what a {{ $labels.kind }} declares.' }
      - alert: TenantryQuotaNearlyFull
        expr: max by (namespace, store, bucket) (tenantry_bucket_bytes) / max by (namespace, store, bucket) (tenantry_bucket_quota_bytes) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Bucket {{ $labels.bucket }} of namespace {{ $labels.namespace }} has used {{ $value | humanizePercentage }} of its quota.' }
      - alert: TenantryReplicationFailing
        expr: max by (namespace, store, bucket) (delta(tenantry_replication_failures[30m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: 'Copies from bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.store }} keep failing.' }
      - alert: TenantryBucketPublicUndeclared
        expr: max by (namespace, store) (tenantry_public_buckets{declared="false"}) > 0
        for: 15m
        labels: { severity: critical }
        annotations: { summary: '{{ $value }} buckets on {{ $labels.namespace }}/{{ $labels.store }} are public, and no Bucket asks for that. Run tenantry audit --cluster.' }
      - alert: TenantryUndeclaredItems
        expr: max by (namespace, store, kind) (tenantry_undeclared_items) > 0
        for: 1h
        labels: { severity: info }
        annotations: { summary: '{{ $value }} of kind {{ $labels.kind }} are on {{ $labels.namespace }}/{{ $labels.store }} with no resource. Run tenantry audit --cluster.' }
      - alert: TenantryKeysOld
        expr: count by (namespace, store) (tenantry_key_age_seconds > 90 * 86400) > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: '{{ $value }} keys of namespace {{ $labels.namespace }} on {{ $labels.store }} are older than 90 days. Give them a rotation.' }
      - alert: TenantryStsFailing
        expr: sum(rate(tenantry_sts_requests_total{result=~"ServiceUnavailable|InternalFailure"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: 'Pods that ask tenantry sts for a key get none. Its log has the cause.' }
