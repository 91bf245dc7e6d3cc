import assert from 'node:assert/strict';
import { valuesOf } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';
import {
  accessGivenBy,
  accessInUse,
  assertAccessEnded,
  assertAccountedFor,
  assertClosed,
  assertNoAccessLost,
  assertNoUngivenAccess,
  levelOf,
  markedBuckets,
  rightsGiven,
  rightsOfKey,
} from './access.ts';
import { Foreign } from './foreign.ts';
import { Moves, SHARED } from './moves.ts';
import { Simulation } from './simulation.ts';
import { bucketKeyName } from '../../backends/contract/keyring.ts';
import { onOwnClock } from './clock.ts';

const REMOVES_AN_ITEM = /^DELETE (\/[^/?]+$|.*\/tier\/(?!TNT\.)|.*remove-canned-policy\?name=(?!tnt\.))/;
const STEPS = 150;
const REFUSED = {
  theirs: 'OwnedByAnother',
  used: 'RemoteNotEmpty',
  'their-policy': 'AlreadyExists',
  thief: 'AlreadyExists',
  'key-3': 'SecretNotFound',
};

/** Random edits, hand changes and faults, with the invariants checked after every step. */
class Scenario {
  /** Items that the engine has seen without a fault since anything last changed. */
  #settled = new Set();
  #checkedWrites = 0;
  /** By name, the items as the last count of keys saw them. */
  #counted = new Map();

  constructor(seed) {
    this.random = seededRandom(seed);
    this.world = new Simulation(this.random);
    this.foreign = new Foreign(this.world);
    this.moves = new Moves(this.random, this.world, this.foreign);
  }

  async startOn(theme) {
    this.moves.theme = theme;
    this.world.server.admin.kmsKeys ??= new Set();
    // Making the Exact bucket is what its own theme is about.
    for (const name of theme === 'own buckets' ? ['hook'] : ['hook', 'exact', 'team', 'key', 'group'])
      this.moves.edit(name);
    await this.#round();
    this.world.network.refusesGrants = this.random.chance(0.5);
  }

  async step() {
    const { chance, pick } = this.random;
    const { world, moves } = this;
    const name = chance(0.9) ? moves.pickName() : pick([...world.items.keys()]);
    if (chance(0.06)) await this.#countKeys(pick([0, 0, 0.1]));
    else if (chance(0.03)) await this.#removeAndPutBack(name);
    else if (chance(0.02)) await this.#restartDuringEdits();
    else if (world.items.has(name) && chance(0.65)) await this.#reconcile(name, pick([0, 0, 0.05, 0.2]));
    else if (chance(0.4)) this.#change(() => moves.edit());
    else this.#change(() => (chance(0.5) ? moves.changeCluster() : moves.changeServer()));
    this.#checkInvariants();
  }

  async #countKeys(faultRate) {
    const { world } = this;
    await world.checkStore();
    const inUse = accessInUse(world);
    const lost = this.#lostSinceCount().map((item) => [item, accessGivenBy(world, item)]);
    const seesKey = !world.unseen.has('key');
    await world.countKeys(faultRate);
    assertNoAccessLost(world, inUse);
    if (faultRate > 0) return;
    for (const [item, before] of lost) assertAccessEnded(world, item, before);
    // While the store leads elsewhere, an item's own ledger cannot learn that it is Orphan.
    const isUnheard = ({ spec, status }) => spec.deletionPolicy === 'Orphan' && status?.serverId !== world.server.id;
    this.#counted = structuredClone(new Map([...world.items].filter(([, item]) => !isUnheard(item))));
    const woken = [...world.withStrayKeys];
    for (const name of woken) await this.#reconcile(name, 0);
    // One that was deleted before it had a status leaves its key to the next count.
    if (woken.some((name) => !world.items.has(name))) await world.countKeys(0);
    const key = world.items.get('key');
    // A key that is being made is looked for by its own reconcile, and one that the caches lack by the next count.
    if (seesKey && !key?.status?.issuing) assertAccountedFor(world);
  }

  /** Those that went without their finalizer, and that no other resource has taken the place of. */
  #lostSinceCount() {
    const { items } = this.world;
    const isReplaced = ({ kind }) => kind === 'User' && items.has(this.moves.userName);
    return [...this.#counted].flatMap(([name, item]) => (items.has(name) || isReplaced(item) ? [] : [item]));
  }

  /** As docs/reference/items.md promises for Retain, with no `adopt` and in spite of faults. */
  async #removeAndPutBack(name) {
    const { world, random, moves } = this;
    if (!world.items.has(name) || world.items.get(name).metadata.deletionTimestamp || world.terminating.size > 0)
      return;
    const { kind, metadata, spec } = world.items.get(name);
    const retained = { ...spec, ...(kind !== 'AccessKey' && { deletionPolicy: 'Retain' }) };
    this.#change(() => world.apply(kind, metadata.namespace, name, retained));
    await this.#reconcile(name, 0);
    const item = world.items.get(name);
    const isAlone = kind !== 'User' || [...world.items.values()].every((other) => !other.metadata.deletionTimestamp);
    if (item.status.reason !== 'Reconciled' || !isAlone || this.#needsPendingItem(item)) return;

    const before = accessGivenBy(world, item);
    this.#change(() => world.delete(name));
    for (const faultRate of [random.pick([0, 0.2]), 0])
      if (world.items.has(name)) await this.#reconcile(name, faultRate, false);
    assert.ok(!world.items.has(name), `${name} does not go: ${world.items.get(name)?.status.message}`);
    this.#counted.delete(name);

    // An event target's token cannot be compared, and a tier's prefix holds its trial's object.
    const adopt = ['EventTarget', 'Tier'].includes(kind) ? spec.adopt : undefined;
    world.apply(kind, metadata.namespace, name, { ...retained, adopt });
    for (const faultRate of [random.pick([0, 0.2]), 0]) await this.#reconcile(name, faultRate, false);
    const { status } = world.items.get(name);
    // It must meet a limit that came while it was there, as a new one must.
    const lacksQuota = kind === 'Bucket' && !spec.quota;
    if (status.reason === 'OverLimit' && (kind === 'AccessKey' || lacksQuota)) return this.#settled.clear();
    assert.equal(status.reason, 'Reconciled', `${name} did not come back: ${status.message}`);
    assert.deepEqual(accessGivenBy(world, world.items.get(name)), before, `${name} did not get its access back`);
    this.#change(() => world.apply(kind, metadata.namespace, name, retained));
    if (name === moves.userName) moves.loseTrackOfUser();
  }

  /** A Bucket that is Ready stays so while its event target or tier is edited, but a new one waits for them. */
  #needsPendingItem({ kind, spec }) {
    const used = [spec.notifications?.length && 'hook', spec.lifecycle?.rules[0].transitions && 'cold'];
    const isPending = ({ metadata, status }) => status?.observedGeneration !== metadata.generation;
    return kind === 'Bucket' && used.flatMap((name) => this.world.items.get(name) ?? []).some(isPending);
  }

  /** The worker starts while edits arrive, and works from caches that lack some of the items. */
  async #restartDuringEdits() {
    const { world, random, moves } = this;
    await world.checkStore();
    world.restart();
    this.#change(() => moves.edit());
    world.unseen = new Set([...world.items.keys()].filter(() => random.chance(0.5)));
    await this.#countKeys(0);
    for (const name of ['key', 'group'])
      if (world.items.has(name) && !world.unseen.has(name)) await this.#reconcile(name, 0);
    this.#change(() => world.unseen.clear());
  }

  #change(move) {
    this.#settled.clear();
    if (!['team', 'key'].some((name) => this.world.items.has(name))) this.world.terminating.clear();
    move();
    // The count can only know an item as it last saw it.
    for (const [name, { metadata }] of this.world.items)
      if (metadata.deletionTimestamp || metadata.generation !== this.#counted.get(name)?.metadata.generation)
        this.#counted.delete(name);
  }

  async #reconcile(name, faultRate, othersAct = true) {
    const { world } = this;
    // With faults, the store's own check may not have run since it changed.
    if (faultRate === 0 || !world.store.status) await world.checkStore();
    const [item, tierWorked, seenEvents] = [world.items.get(name), this.#tierWorks(), world.events.length];
    const seenWrites = world.writes.length;
    const [inUse, given] = [accessInUse(world), accessGivenBy(world, item)];
    await world.reconcile(name, faultRate);
    if (faultRate === 0 && ['key', 'group'].includes(name)) assertNoAccessLost(world, inUse);
    if (tierWorked && world.server.admin.tiers.has('COLD')) assert.ok(this.#tierWorks(), 'a wrong key broke a tier');
    // In a cluster, a Bucket's change wakes the keys that have a grant on it.
    if (item.kind === 'Bucket') this.#settled.delete('key');
    if (item.kind === 'User') this.#settled.delete('group');
    if (name === this.moves.userName) this.#noteIssuedKey(item);
    if (faultRate > 0) {
      this.#settled.delete(name);
      // Others act while the work is half done.
      if (othersAct && this.random.chance(0.3)) this.#change(() => this.moves.changeServer());
      return;
    }

    const reasons = world.events.slice(seenEvents).map(({ reason }) => reason);
    const removal = world.writes
      .slice(seenWrites)
      .find(({ line, succeeded }) => succeeded && /^DELETE (?!.*(TNT\.|uploadId|tnt\.(proof|h\.|records)))/.test(line));
    assert.ok(!removal || reasons.length > 0, `${removal?.line} has no Event`);
    if (!item.metadata.deletionTimestamp) this.#settled.add(name);
    else if (!world.items.has(name) && !reasons.includes('LeftBehind')) assertClosed(world, item, given);
  }

  #noteIssuedKey({ status }) {
    const { server, secrets } = this.world;
    const { accesskey, secretkey } = valuesOf(secrets.get('user'));
    const isOnServer = status?.serverId === server.id && server.admin.users.get(accesskey)?.secretKey === secretkey;
    if (isOnServer && status.accessKeyIds?.includes(accesskey)) this.moves.issued.set(secretkey, accesskey);
  }

  #checkInvariants() {
    const { world } = this;
    this.foreign.assertUnchanged();
    for (const name of this.#settled) assertNoUngivenAccess(world, world.items.get(name), this.moves);
    const marked = markedBuckets(world.server, { namespace: 'team', name: 'team' });
    assert.ok(marked.length <= 1, 'two buckets bear one mark');
    for (const { line, item } of world.writes.slice(this.#checkedWrites)) {
      const wasAsked = item.metadata.deletionTimestamp && item.spec.deletionPolicy === 'Delete';
      assert.ok(!REMOVES_AN_ITEM.test(line) || (wasAsked && !line.includes('force')), `${line} was not asked for`);
    }
    this.#checkedWrites = world.writes.length;
  }

  #tierWorks() {
    return this.world.remote.secrets.includes(this.world.server.admin.tiers.get('COLD')?.minio.secretKey);
  }

  async #round() {
    for (const name of [...this.world.items.keys()]) {
      await this.#reconcile(name, 0);
      this.#checkInvariants();
    }
  }

  /** What a person would do about each refusal that is right. */
  async #clearTheWay() {
    const { world, moves, foreign } = this;
    const { server } = world;
    this.#settled.clear();
    server.admin.kmsKeys ??= new Set();
    world.network.refusesGrants = false;
    moves.rotate('cold', true);
    world.editStore({ sharing: SHARED });
    if (server.buckets.get('exact')?.isForeign) foreign.removeBucket(server, 'exact');
    for (const { kind, metadata, spec } of world.items.values()) {
      if (!metadata.deletionTimestamp) continue;
      spec.deletionPolicy = 'Retain';
      if (kind === 'User') moves.loseTrackOfUser();
    }
    await this.#round();
    await this.#round();

    this.#settled.clear();
    world.terminating.clear();
    for (const name of Object.keys(moves.specs())) if (!world.items.has(name)) moves.edit(name);
    // A crash between disabling a user and noting that, and then the loss of its resource, leave it disabled.
    world.items.get(moves.userName).spec.disabled = false;
    // A key that a restore brought back as it was while disabled stays so until a spec says otherwise.
    world.items.get('key').spec.disabled ??= false;
    // A token that an earlier resource set cannot be read, so no change can keep it.
    world.items.get('hook').spec.credsSecret = { name: 'cold', key: 'secretkey' };
    // Its User has no Secret, so it can stay in the group and cannot join it.
    world.items.get('group').spec.members = [];
    // Left without a status over a bucket that was not marked yet, or a trial object, they rightly ask for this.
    for (const name of ['exact', 'cold']) world.items.get(name).spec.adopt = true;
    // A team may not adopt, so the store's owner takes the bucket away.
    const team = world.items.get('team');
    if (this.#lostItsUnmarkedBucket(team)) foreign.removeBucket(server, team.status.bucketName);
  }

  /** A crash came before the mark. Then someone wrote to the bucket, or the status came to be of another server. */
  #lostItsUnmarkedBucket({ metadata, status }) {
    const { server } = this.world;
    const bucket = server.buckets.get(status?.bucketName);
    if (!bucket || markedBuckets(server, metadata).length > 0) return false;
    return bucket.objects.size > 0 || (status.serverId !== undefined && status.serverId !== server.id);
  }

  #assertBucketMatches({ metadata, spec, status }) {
    const { server, connectionSecrets } = this.world;
    const [[name, { settings, quota, remoteTargets }]] = markedBuckets(server, metadata);
    assert.equal(name, status.bucketName);
    if (spec.anonymous) assert.equal(levelOf(settings), spec.anonymous);
    if ('versioning' in spec) assert.equal(settings.versioning.includes('Enabled'), spec.versioning);
    if (spec.encryption) assert.match(settings.encryption, /AES256/);
    if (spec.quota) assert.equal(quota, spec.quota.size);
    for (const [key, value] of Object.entries(spec.tags))
      assert.ok(settings.tagging.includes(`<Key>${key}</Key><Value>${value}<`));
    if (spec.lifecycle) assert.equal(settings.lifecycle.includes('COLD'), 'transitions' in spec.lifecycle.rules[0]);
    if (spec.cors) assert.match(settings.cors, /AllowedOrigin/);
    if (spec.notifications) assert.equal(settings.notification.includes(':hook:'), spec.notifications.length > 0);
    if (spec.replication) {
      const [{ arn, targetbucket, credentials }, ...others] = remoteTargets.values();
      const wanted = [spec.replication[0].destination.bucket, valuesOf(this.world.secrets.get('cold')).secretkey, []];
      assert.deepEqual([targetbucket, credentials.secretKey, others], wanted);
      assert.ok(settings.replication.includes(arn));
    }
    if (!spec.connectionSecret) return;
    const { data } = connectionSecrets.get(`${metadata.namespace}/${spec.connectionSecret.name}`);
    const { secretKey, policies } = server.admin.users.get(data.AWS_ACCESS_KEY_ID);
    assert.deepEqual([secretKey, policies], [data.AWS_SECRET_ACCESS_KEY, [bucketKeyName(name)]]);
  }

  #assertUserMatches({ spec }) {
    const { accesskey, secretkey } = valuesOf(this.world.secrets.get('user'));
    const { secretKey, policies } = this.world.server.admin.users.get(accesskey);
    assert.deepEqual([secretKey, policies], [secretkey, spec.policies]);
  }

  /** With the faults over and everything declared, all must settle, match, and then stay quiet. */
  async settle() {
    const { items, writes } = this.world;
    await this.#clearTheWay();
    for (let rounds = 0; rounds < 3; rounds++) await this.#round();
    const before = writes.length;
    await this.#round();
    const noise = writes.slice(before).filter(({ item }) => item.metadata.name !== 'used');
    assert.deepEqual(
      noise.map(({ line }) => line),
      [],
    );

    for (const [name, { status }] of items) {
      const waitsForAccounts = name === this.moves.userName && status.reason === 'InUse';
      const isKeyAsGiven = name === 'key' && ['NotShared', 'Disabled'].includes(status.reason);
      assert.ok(
        waitsForAccounts || isKeyAsGiven || status.reason === (REFUSED[name] ?? 'Reconciled'),
        `${name}: ${status.message}`,
      );
    }
    for (const name of ['exact', 'team']) this.#assertBucketMatches(items.get(name));
    this.#assertUserMatches(items.get(this.moves.userName));
    assert.ok(this.#tierWorks());
    const { values } = this.world.server.admin.eventTargets.get('notify_webhook:hook');
    assert.equal(values.endpoint, items.get('hook').spec.webhook.endpoint);
    this.#assertKeyMatches(items.get('key'));
  }

  #assertKeyMatches(item) {
    const { server, connectionSecrets } = this.world;
    const { data } = connectionSecrets.get('team/key') ?? {};
    const key = server.admin.users.get(data?.AWS_ACCESS_KEY_ID);
    // A Secret stays with the earlier server while this one cannot give a bucket that it names.
    if (!key && item.status.reason === 'NotShared' && Object.values(data ?? {}).includes('exact')) return;
    // While nothing can be given, no key is made: neither the first, nor one in place of a key that has ended.
    if (!key) return assert.deepEqual(rightsGiven(this.world, item), []);
    // A disabled key cannot be tried, so a Secret that a crash left behind is mended only once it is enabled.
    if (key.status !== 'disabled') assert.equal(key.secretKey, data.AWS_SECRET_ACCESS_KEY);
    assert.deepEqual(rightsOfKey(server, key).sort(), rightsGiven(this.world, item).sort());
  }
}

/** With `theme`, it keeps to that one, on a store where most is in place already. */
export function runScenario(seed, theme = undefined) {
  return onOwnClock(seed, async () => {
    const scenario = new Scenario(seed);
    if (theme) await scenario.startOn(theme);
    for (let step = 0; step < STEPS; step++) await scenario.step();
    await scenario.settle();
    return scenario.world;
  });
}
