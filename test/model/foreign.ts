import assert from 'node:assert/strict';
import { ownerMark } from '../../engine/kinds/bucket/naming.ts';
import { allow } from '../support/manifests.ts';

const tag = (key, value) => `<Tag><Key>${key}</Key><Value>${value}</Value></Tag>`;
const tagging = (tags) => `<Tagging><TagSet>${tags}</TagSet></Tagging>`;

/** What other people keep on the servers, inside our buckets and users too. None of it may ever change. */
export class Foreign {
  /** By description: how to read the thing, and what that gave when it was made. */
  #things = new Map();
  #serial = 0;

  constructor(world) {
    this.world = world;
    for (const server of world.servers) {
      const { admin } = server;
      const theirMark = ownerMark('storage', 'theirs', 'other');
      this.addBucket(server, 'theirs', tagging(tag('tenantry.dev/owner', theirMark)));
      admin.users.set('their-user', { secretKey: 'their secret', status: 'enabled', policies: ['readonly'] });
      admin.users.set('key-3', { secretKey: 'their secret', status: 'enabled', policies: [] });
      admin.policies.set('their-policy', allow(['s3:ListBucket']));
      this.#keep(`identities on ${server.id}`, () => [
        admin.users.get('their-user'),
        admin.policies.get('their-policy'),
      ]);
      this.#keep(`the used prefix on ${server.id}`, () => admin.tiers.get('USED'));
    }
    this.addBucket(world.servers[1], 'exact');
    world.remote.buckets.get('cold').objects.set('used/old', '');
  }

  #keep(what, read) {
    this.#things.set(what, { read, value: structuredClone(read()) });
  }

  addBucket(server, name, tags) {
    const bucket = server.createBucket(name);
    // Made well after any request of ours.
    Object.assign(bucket, { isForeign: true, created: new Date(Date.now() + 3_600_000).toISOString() });
    if (tags) bucket.settings.tagging = tags;
    this.#keep(`bucket ${name} on ${server.id}`, () => server.buckets.get(name));
  }

  /** With all that others kept in it. */
  removeBucket(server, name) {
    server.buckets.delete(name);
    for (const what of this.#things.keys())
      if (what.endsWith(`bucket ${name} on ${server.id}`)) this.#things.delete(what);
  }

  addObject(server, name) {
    const key = `object-${++this.#serial}`;
    server.bucket(name).objects.set(key, 'the only copy');
    this.#keep(`${key} in bucket ${name} on ${server.id}`, () => server.buckets.get(name)?.objects.get(key));
  }

  /** A tag beside ours, and a setting that has no field. They last as long as the bucket. */
  addSettings(server, name) {
    const bucket = server.bucket(name);
    const { settings } = bucket;
    const theirs = tag(`hand-${++this.#serial}`, 'set');
    settings.tagging = (settings.tagging ?? tagging('')).replace('</TagSet>', `${theirs}</TagSet>`);
    settings.logging = 'set by hand';
    const isKept = () => settings.tagging?.includes(theirs) && settings.logging === 'set by hand';
    this.#keep(`setting ${this.#serial} of bucket ${name} on ${server.id}`, isKept);
  }

  addServiceAccount({ id, admin }, accessKey) {
    const account = `account-${++this.#serial}`;
    (admin.users.get(accessKey).serviceAccounts ??= []).push(account);
    this.#keep(`${account} of ${accessKey} on ${id}`, () =>
      admin.users.get(accessKey)?.serviceAccounts?.includes(account),
    );
  }

  removeUser({ id, admin }, accessKey) {
    admin.users.delete(accessKey);
    for (const what of this.#things.keys()) if (what.endsWith(`of ${accessKey} on ${id}`)) this.#things.delete(what);
  }

  assertUnchanged() {
    for (const [what, { read, value }] of this.#things)
      assert.deepEqual(read(), value, `someone else's thing changed: ${what}`);
  }
}
