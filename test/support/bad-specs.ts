import { resource } from './manifests.ts';

const external = { backend: 'minio', endpoint: 'https://s3.example.com' };
const tier = {
  name: 'COLD',
  type: 's3',
  s3: { endpoint: 'https://cold.example.com', bucket: 'cold', prefix: 'a/' },
  credsSecret: { name: 'cold' },
};
const pools = [{ name: 'a', servers: 2, persistence: { volumesPerServer: 2 } }];

const tenant = (spec) => resource('Tenant', 'default', 'prod', { external, credsSecret: { name: 'root' }, ...spec });
const pooled = (spec) => resource('Tenant', 'default', 'prod', { pools, ...spec });
const bucket = (spec) => resource('Bucket', 'default', 'data', { name: 'data', storeRef: { name: 'prod' }, ...spec });
const rule = (fields) => bucket({ lifecycle: { rules: [fields] } });

/** One mistake each: the resource, its one message, and whether the API server already refuses it. */
export const BAD_SPECS = [
  [tenant({ bukets: [] }), /^spec.bukets: unknown field: did you mean "buckets"\?$/, true],
  [
    tenant({ tiers: [{ ...tier, credsSecret: undefined, credSecret: { name: 'cold' } }] }),
    /^spec.tiers\[0\].credSecret: .*did you mean "credsSecret"/,
    true,
  ],
  [tenant({ tiers: [{ ...tier, name: 'cold' }] }), /^spec.tiers\[0\].name: "cold" is not valid: use upper-case/, true],
  [tenant({ tiers: [{ ...tier, name: 'STANDARD' }] }), /name: STANDARD .*choose another/, true],
  [tenant({ tiers: [tier, tier] }), /^spec.tiers\[1\].name: duplicate/, true],
  [
    tenant({ tiers: [{ ...tier, type: 'azure' }] }),
    /^spec.tiers\[0\].type: set the one block that is named after type/,
    true,
  ],
  [tenant({ tiers: [{ ...tier, type: 'S3' }] }), /^spec.tiers\[0\].type: "S3" is not allowed: use one of s3/, true],
  [
    tenant({
      tiers: [
        tier,
        { ...tier, name: 'B', s3: { ...tier.s3, endpoint: 'https://COLD.example.com:443/', prefix: 'a/b' } },
      ],
    }),
    /^spec.tiers\[1\].s3.prefix: overlaps .* COLD/,
    false,
  ],
  [
    tenant({ external: { ...external, endpoint: 's3.example.com' } }),
    /^spec.external.endpoint: .*URL with a scheme/,
    true,
  ],
  [
    tenant({ external: { ...external, endpoint: 'https://me:password@s3.example.com' } }),
    /^spec.external.endpoint: is not valid/,
    true,
  ],
  [tenant({ external: { ...external, backend: 'garage' } }), /^spec.external.adminEndpoint: set adminEndpoint/, true],
  [tenant({ pools }), /^spec: set exactly one of pools and external$/, true],
  [tenant({ credsSecret: undefined }), /^spec.credsSecret: an external server needs/, true],
  [tenant({ image: 'x' }), /^spec.image: applies only to a Tenant with pools/, false],
  [tenant({ policies: [{ name: 'a b', document: { inline: '{}' } }] }), /^spec.policies\[0\].name: .*no space/, true],
  [
    tenant({ policies: [{ name: 'a', document: {} }] }),
    /document: set exactly one of configMapKeyRef and inline/,
    false,
  ],
  [tenant({ users: [{ name: 'Ünï' }] }), /^spec.users\[0\].name: .*set credsSecret.name/, false],
  [
    tenant({ buckets: Array.from({ length: 2500 }, (_, index) => ({ name: `bucket-${index}` })), tiers: [tier] }),
    /limit of 2500 items/,
    true,
  ],
  [pooled({ poolLifecycle: {} }), /^spec.poolLifecycle: poolLifecycle is not supported/, true],
  [pooled({ podDeletionPolicyWhenNodeIsDown: 'Delete' }), /podDeletionPolicyWhenNodeIsDown is not supported/, true],
  [pooled({ createServiceAccountRbac: true }), /createServiceAccountRbac is not supported/, true],
  [pooled({ env: [{ name: 'RUSTFS_VOLUMES', value: '/x' }] }), /^spec.env\[0\].name: Tenantry sets this/, false],
  [pooled({ network: { ipFamilies: ['IPv4', 'IPv6'] } }), /^spec.network.ipFamilies: .*need ipFamilyPolicy/, true],
  [pooled({ tls: { mode: 'external', secretName: 'tls' } }), /^spec.tls: .*enableInternodeHttps/, false],
  [
    pooled({ encryption: { enabled: true, local: { allowInsecureDevDefaults: true } } }),
    /^spec.encryption: .*use backend: vault/,
    false,
  ],
  [bucket({ name: 'a'.repeat(47) }), /^spec.name: too long for its suffix/, true],
  [bucket({ name: 'tnt.o.mine' }), /^spec.name: .*reserved/, true],
  [bucket({ name: 'My Bucket' }), /^spec.name: "My Bucket" is not valid: use lower-case/, true],
  [bucket({ tags: { 'tenantry.dev/owner': 'me' } }), /reserved: choose another key/, false],
  [
    bucket({ anonymous: 'Download', policy: { inline: '{}' } }),
    /^spec.policy: a custom policy cannot be combined/,
    true,
  ],
  [bucket({ objectLockConfiguration: { mode: 'Governance', days: 1 } }), /needs objectLock: true/, true],
  [bucket({ encryption: { type: 'SSE-KMS' } }), /^spec.encryption.kmsKeyId: set kmsKeyId/, true],
  [bucket({ quota: { size: '500m' } }), /^spec.quota.size: .*such as 100Gi/, true],
  [bucket({ versioning: 'true' }), /^spec.versioning: must be true or false, without quotes$/, true],
  [rule({ id: 'nothing' }), /the rule does nothing/, false],
  [rule({ expiration: { days: 0 } }), /days: is too small: use 1 or more/, true],
  [rule({ expiration: { date: '2030-02-30' } }), /date: no such day/, false],
].map(([object, message, atAdmission]) => ({ object: JSON.parse(JSON.stringify(object)), message, atAdmission }));
