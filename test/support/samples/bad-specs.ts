import { resource } from '../manifests.ts';

const external = { backend: 'minio', endpoint: 'https://s3.example.com' };
const tier = {
  name: 'COLD',
  type: 's3',
  s3: { endpoint: 'https://cold.example.com', bucket: 'cold', prefix: 'a/' },
  credsSecret: { name: 'cold' },
};
const pools = [{ name: 'a', servers: 2, persistence: { volumesPerServer: 2 } }];

const tenant = (spec) => resource('Tenant', 'default', 'prod', { external, credsSecret: { name: 'root' }, ...spec });
const pooled = (spec) => resource('Tenant', 'default', 'prod', { pools, credsSecret: { name: 'root' }, ...spec });
const shaped = (...shapes) =>
  shapes.map(([servers, volumesPerServer], index) => ({
    name: `p${index}`,
    servers,
    persistence: { volumesPerServer },
  }));
const withVariable = (name, value) => pooled({ env: [{ name, value }] });
const flatTier = { name: 'COLD', type: 'S3', ...tier.s3, credsSecret: tier.credsSecret };
const entry = (fields) => tenant({ buckets: [{ name: 'data', objectLock: true, ...fields }] });
const move = { days: 1, storageClass: 'COLD' };
const bucket = (spec) => resource('Bucket', 'default', 'data', { name: 'data', storeRef: { name: 'prod' }, ...spec });
const rule = (fields) => bucket({ lifecycle: { rules: [fields] } });

/** One mistake each: the resource, its one message, and whether the API server already refuses it. */
export const BAD_SPECS = [
  [
    tenant({ accessKeys: [{ name: 'key', user: 'ana', serviceAccounts: ['app'] }] }),
    /serviceAccounts: short-lived keys come from a generated key/,
    true,
  ],
  [
    tenant({
      accessKeys: [
        { name: 'key', grants: [], serviceAccounts: [], secret: { template: { id: '${AWS_ACCESS_KEY_ID}' } } },
      ],
    }),
    /template.id: with serviceAccounts the Secret holds no key/,
    false,
  ],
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
  [
    tenant({ tiers: [{ ...tier, type: 'S3' }] }),
    /^spec.tiers\[0\].type: S3, RustFS and MinIO take endpoint and bucket/,
    true,
  ],
  [
    tenant({ tiers: [{ ...tier, type: 'Azure' }] }),
    /^spec.tiers\[0\].type: "Azure" is not allowed: use one of s3/,
    true,
  ],
  [tenant({ tiers: [{ ...tier, bucket: 'other' }] }), /^spec.tiers\[0\].type: move endpoint, bucket/, true],
  [tenant({ tiers: [{ ...flatTier, force: true, adopt: false }] }), /^spec.tiers\[0\].force: force and adopt/, false],
  [tenant({ tiers: [tier, { ...flatTier, name: 'B' }] }), /^spec.tiers\[1\].prefix: overlaps .* COLD/, false],
  [
    entry({ lifecycle: { state: 'Absent', rules: [{ transition: move }] } }),
    /lifecycle.state: Absent removes all/,
    true,
  ],
  [entry({ lifecycle: { state: 'Present' } }), /lifecycle: set exactly one of rules and/, true],
  [
    entry({ lifecycle: { rules: [{ transition: move, transitions: [move] }] } }),
    /transition: transitions is set too/,
    false,
  ],
  [entry({ objectLockConfiguration: { state: 'Absent', days: 1 } }), /state: Absent takes no mode/, true],
  [entry({ objectLockConfiguration: { days: 1 } }), /objectLockConfiguration.mode: is required/, true],
  [entry({ objectLockConfiguration: { mode: 'Governance' } }), /set exactly one of days and years/, true],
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
  [pooled({ poolLifecycle: { pvcRetentionPolicy: 'Delete' } }), /pvcRetentionPolicy: "Delete" is not allowed/, true],
  [
    pooled({ poolLifecycle: { decommissionRequests: [{ poolName: 'a', requestId: '1', action: 'Start' }] } }),
    /decommissionRequests: the objects need a pool to move to/,
    false,
  ],
  [pooled({ pools: shaped([17, 2]) }), /^spec.pools\[0\].servers: RustFS cannot divide 17 x 2 drives/, false],
  [pooled({ pools: shaped([1, 19]) }), /^spec.pools\[0\].persistence.volumesPerServer: .*divisor from 2 to 16/, false],
  [pooled({ pools: shaped([4, 1], [1, 1]) }), /^spec.pools\[1\]: one server with one volume/, false],
  [
    pooled({ pools: shaped([4, 2], [2, 2]), image: 'rustfs/rustfs:1.0.0-beta.10' }),
    /^spec.pools\[1\]: .*parity of 4/,
    false,
  ],
  [withVariable('RUSTFS_ERASURE_SET_DRIVE_COUNT', '3'), /^spec.env\[0\].value: .*use 2 or 4/, false],
  [withVariable('RUSTFS_STORAGE_CLASS_STANDARD', 'EC:3'), /^spec.env\[0\].value: .*at most EC:2/, false],
  [withVariable('RUSTFS_STORAGE_CLASS_STANDARD', '2'), /^spec.env\[0\].value: write a parity such as EC:2/, false],
  [pooled({ podManagementPolicy: 'OrderedReady' }), /^spec.podManagementPolicy: .*use Parallel/, false],
  [
    pooled({
      encryption: {
        enabled: true,
        backend: 'vault',
        vault: { endpoint: 'http://vault' },
        kmsSecret: { name: 'vault' },
      },
    }),
    /^spec.encryption.vault.endpoint: .*use https/,
    false,
  ],
  [
    pooled({
      tls: {
        mode: 'external',
        secretName: 'tls',
        enableInternodeHttps: true,
        caTrust: { clientCaSecretRef: { name: 'ca' } },
      },
    }),
    /^spec.tls: the servers would demand a client certificate/,
    false,
  ],
  [
    pooled({ additionalVolumes: [{ name: 'vol-0', emptyDir: {} }] }),
    /^spec.additionalVolumes\[0\].name: another volume/,
    false,
  ],
  [pooled({ additionalVolumeMounts: [{ name: 'x', mountPath: '/x' }] }), /\[0\].name: no such volume/, false],
  [
    pooled({
      additionalVolumes: [{ name: 'x', emptyDir: {} }],
      additionalVolumeMounts: [{ name: 'x', mountPath: '/data/rustfs1/logs' }],
    }),
    /mountPath: would hide data/,
    false,
  ],
  [
    pooled({ expose: { s3: { hosts: ['s3.example.com'] } } }),
    /^spec.expose.s3: set exactly one of ingress and httpRoute/,
    true,
  ],
  [pooled({ expose: { s3: { hosts: ['https://s3.example.com'], ingress: {} } } }), /hosts\[0\]: .*no scheme/, true],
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
