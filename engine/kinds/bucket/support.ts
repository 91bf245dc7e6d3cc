import type { BucketSpec } from '../../../schemas/bucket.ts';
import type { LifecycleRule } from '../../../schemas/lifecycle.ts';
import { demand, type Capabilities, type Feature } from '../../../backends/capabilities.ts';

export function checkSettings(spec: BucketSpec, capabilities: Capabilities): void {
  const needs: [field: keyof BucketSpec, used: unknown, Feature][] = [
    ['anonymous', spec.anonymous && spec.anonymous !== 'Private', 'anonymous access'],
    ['policy', spec.policy, 'bucket policies'],
    ['versioning', spec.versioning, 'versioning'],
    ['objectLock', spec.objectLock, 'object lock'],
    ['encryption', spec.encryption, 'default encryption'],
    ['tags', Object.keys(spec.tags ?? {}).length, 'bucket tags'],
    ['region', spec.region, 'a region for each bucket'],
  ];
  for (const [field, used, feature] of needs) if (used) demand(capabilities, feature, ['spec', field]);
}

/** `rules` must be canonical. */
export function checkRules(rules: LifecycleRule[], capabilities: Capabilities): void {
  for (const rule of rules) {
    const moves = Math.max(rule.transitions?.length ?? 0, rule.noncurrentVersionTransitions?.length ?? 0);
    const needs: [used: unknown, Feature][] = [
      [moves > 0, 'lifecycle transitions'],
      [moves > 1, 'several transitions in one rule'],
      [
        rule.noncurrentVersionExpiration ?? rule.expiration?.expiredObjectDeleteMarker,
        'lifecycle rules for old versions',
      ],
      [rule.filter?.tag ?? rule.filter?.and?.tags, 'lifecycle filters by tag'],
      [rule.abortIncompleteMultipartUpload, 'abortIncompleteMultipartUpload'],
    ];
    for (const [used, feature] of needs) if (used) demand(capabilities, feature, ['spec', 'lifecycle']);
  }
}
