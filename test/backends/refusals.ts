// What a server says when it is asked for what is missing or wrong. These are asked of each real server by the contract
// suite, and without one, of the replies that were recorded from each version.
import assert from 'node:assert/strict';
import { canonicalRules } from '../../s3-documents/lifecycle.ts';
import { allow } from '../support/manifests.ts';
import { releaseIn } from '../../backends/releases.ts';

const BUCKET = 'refusals';
const USER = { accessKey: 'refusals', secretKey: 'a secret of no worth' };
const WRONG = 'not-the-secret-key';
const NOTHING = undefined;

const hasUsers = ({ identities }) => identities;
const hasTiers = ({ tiers }) => tiers;
const is = (title) => (backend) => backend.capabilities.title === title;

function addTier({ tiers }, remote, fields = {}, keys = remote.keys) {
  const { type, endpoint } = remote;
  const tier = { name: 'REFUSED', type, endpoint, bucket: 'cold', prefix: 'empty/', region: '', storageClass: '' };
  return tiers.add({ ...tier, ...fields }, keys, false);
}

const SETTINGS = ['policy', 'retention', 'encryption', 'quota', 'tags', 'lifecycle', 'cors', 'replication'];

/** One outcome, or several: by server and release, by server, or otherwise. */
function expectedOf(outcomes, { capabilities: { title } }, release) {
  return outcomes?.[`${title} ${release}`] ?? outcomes?.[title] ?? outcomes?.otherwise ?? outcomes;
}

export const releaseOf = async (backend) => releaseIn((await backend.versions())[0], backend.capabilities.releases);

/** By name: which backends it is for, the call, and its result or `severity reason`. */
export const REFUSALS = {
  'a missing bucket': [Boolean, ({ buckets }) => buckets.findByName('missing'), NOTHING],
  'a bucket with objects is deleted': [
    Boolean,
    async ({ buckets }) => buckets.remove(await buckets.findByName(BUCKET)),
    'permanent InUse',
  ],
  ...Object.fromEntries(
    SETTINGS.map((name) => [
      `${name} that is not set`,
      [({ settings }) => settings[name], ({ settings }) => settings[name].read(BUCKET), NOTHING],
    ]),
  ),
  'a missing heartbeat': [Boolean, ({ records }) => records.read('tnt.h.missing'), NOTHING],
  'a missing key': [Boolean, (backend) => backend.keyring({ name: 'tnt.a.missing' }).read('GK00000000'), NOTHING],
  'a missing key is removed': [
    Boolean,
    (backend) =>
      backend
        .keyring({ name: 'tnt.a.missing' })
        .remove('GK00000000')
        .then(() => 'done'),
    { 'RustFS 1.0.0': 'transient ServerUnavailable', otherwise: 'done' },
  ],
  'the keys of a ring that has none': [Boolean, (backend) => backend.keyring({ name: 'tnt.a.missing' }).list(true), []],

  'a missing policy': [hasUsers, ({ identities }) => identities.readPolicy('tnt.k.missing'), NOTHING],
  'a missing policy is attached': [
    hasUsers,
    ({ identities }) => identities.attachPolicies(USER.accessKey, ['missing']),
    'transient WaitingForPolicy',
  ],
  'a policy in use is removed': [hasUsers, ({ identities }) => identities.removePolicy('refusals'), 'permanent InUse'],
  'a missing user is given a policy': [
    hasUsers,
    ({ identities }) => identities.attachPolicies('missing', ['readonly']),
    'transient Progressing',
  ],
  'a wrong secret key': [hasUsers, ({ identities }) => identities.keyWorks({ ...USER, secretKey: WRONG }), false],
  'an unknown access key': [
    hasUsers,
    ({ identities }) => identities.keyWorks({ ...USER, accessKey: 'missing' }),
    false,
  ],
  'a missing group': [hasUsers, ({ groups }) => groups.read('missing'), NOTHING],
  'a missing user joins a group': [
    hasUsers,
    ({ groups }) => groups.setMembership('refusals', ['missing'], true),
    'transient Progressing',
  ],
  'a missing service account': [
    hasUsers,
    (backend) => backend.keyring({ name: 'tnt.a.missing' }, USER.accessKey).read('missing'),
    NOTHING,
  ],
  'a missing service account is removed': [
    hasUsers,
    (backend) => backend.keyring({ name: 'tnt.a.missing' }, USER.accessKey).remove('missing'),
    NOTHING,
  ],
  'a missing user gets a service account': [
    hasUsers,
    (backend) => backend.keyring({ name: 'tnt.a.missing' }, 'missing').issue([], true),
    'transient Progressing',
  ],

  'a rule names a missing tier': [
    hasTiers,
    ({ settings }) =>
      settings.lifecycle.write(BUCKET, canonicalRules([{ transitions: [{ days: 1, storageClass: 'MISSING' }] }])),
    'transient WaitingForTier',
  ],
  'a missing tier is verified': [hasTiers, ({ tiers }) => tiers.verify('MISSING'), 'stale Progressing'],
  'a tier with a wrong key': [
    hasTiers,
    (backend, remote) => addTier(backend, remote, {}, { ...remote.keys, secretKey: WRONG }),
    'permanent RemoteRejected',
  ],
  'a tier on a prefix with data': [
    hasTiers,
    (backend, remote) => addTier(backend, remote, { prefix: 'used/' }),
    'permanent RemoteNotEmpty',
  ],
  'a tier in a missing bucket': [
    hasTiers,
    (backend, remote) => addTier(backend, remote, { bucket: 'missing' }),
    { MinIO: 'permanent RemoteRejected', RustFS: 'transient RemoteUnusable' },
  ],
  'a tier whose remote is down': [
    hasTiers,
    (backend, remote) => addTier(backend, remote, { endpoint: remote.endpoint.replace(/\d+$/, '1') }),
    { MinIO: 'transient RemoteUnreachable', RustFS: 'transient RemoteUnusable' },
  ],
  'a tier at a loopback address': [
    is('RustFS'),
    (backend, remote) => addTier(backend, remote, { endpoint: 'http://127.0.0.1:1' }),
    'permanent RemoteNotAllowed',
  ],

  'an alias of another bucket': [
    is('Garage'),
    ({ settings }) => settings.aliases.write(BUCKET, ['refusals-other']),
    'permanent NameConflict',
  ],
  'a key of another form': [
    is('Garage'),
    (backend) => backend.keyring({ name: 'tnt.a.missing' }).bring({ accessKey: 'short', secretKey: WRONG }, []),
    'permanent InvalidSecret',
  ],
};

export const refusalsFor = (backend) => Object.keys(REFUSALS).filter((name) => REFUSALS[name][0](backend));

/** Puts on a server what the calls need. Its tiers lead to `remote`, which it reaches at `endpoint`. */
export async function prepareRefusals(backend, remote, endpoint) {
  for (const name of [BUCKET, 'refusals-other']) await backend.buckets.create({ name });
  await (await backend.objectsOf(BUCKET, true)).write('used/object', Buffer.from('data'), {});
  // On Garage, this gives a key the right to read them.
  await backend.settings.cors?.write(BUCKET, undefined);
  await backend.identities?.writeUser(USER);
  await backend.identities?.writePolicy('refusals', allow(['s3:GetObject']));
  await backend.identities?.attachPolicies(USER.accessKey, ['refusals']);
  if (!backend.tiers) return undefined;
  await remote.s3.write('/cold');
  await remote.s3.write('/cold/used/object', 'data');
  const { external, keys } = remote;
  return { type: external.backend, endpoint, keys: { accessKey: keys.accesskey, secretKey: keys.secretkey } };
}

export async function assertUnderstood(name, backend, remote, release) {
  const [, call, expected] = REFUSALS[name];
  let said;
  const outcome = await call(backend, remote).catch(({ severity, reason, message }) => {
    said = message;
    return `${severity} ${reason}`;
  });
  assert.deepEqual(outcome, expectedOf(expected, backend, release), said);
}
