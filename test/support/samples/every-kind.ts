import { allow } from '../manifests.ts';

/** A Tenant's lists, with one item of each kind but sign-in. They read the Secrets `app` and `cold`, and write `reader`. */
export function everyKind(tier, hookUrl) {
  return {
    tiers: [{ name: 'COLD', credsSecret: { name: 'cold' }, ...tier }],
    eventTargets: [{ name: 'hook', webhook: { endpoint: hookUrl }, allowRestart: true }],
    policies: [{ name: 'data-rw', document: { inline: allow(['s3:*'], 'data*') } }],
    users: [{ name: 'app' }],
    groups: [{ name: 'apps', policies: ['data-rw'], members: ['app'] }],
    buckets: [
      {
        name: 'data',
        encryption: { type: 'SSE-S3' },
        lifecycle: { rules: [{ id: 'cold', prefix: 'cold/', transitions: [{ days: 0, storageClass: 'COLD' }] }] },
        notifications: [{ target: 'hook', events: ['s3:ObjectCreated:*'] }],
      },
    ],
    accessKeys: [{ name: 'reader', grants: [{ bucket: 'data', access: 'Read' }], secret: { name: 'reader' } }],
  };
}
