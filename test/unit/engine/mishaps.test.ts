import assert from 'node:assert/strict';
import { test } from 'node:test';
import { levelOf } from '../../model/access.ts';
import { ok } from '../../support/fakes/replies.ts';
import { oneBucket } from '../../support/one-bucket.ts';

const denied = () => ({ ...ok('<Error><Code>AccessDenied</Code></Error>'), status: 403 });

test('a create that was meant but never sent does not make a later bucket of that name ours', async () => {
  const { world, server, reconcile, intercept } = await oneBucket('storage', {
    lifecycle: { rules: [{ expiration: { days: 7 } }] },
  });
  intercept(/^PUT \/data$/, () => {
    world.network.crashed = true;
    throw new Error('crashed');
  });
  await reconcile();
  assert.equal(world.items.get('data').status.owned, true);
  const theirs = server.createBucket('data');
  theirs.objects.set('object', 'theirs');
  const settings = structuredClone(theirs.settings);
  assert.equal((await reconcile()).reason, 'AlreadyExists');
  assert.deepEqual(theirs.settings, settings);
});

test('a write that closes access is sent again when it was acknowledged and lost, however often', async () => {
  const { server, apply, reconcile, intercept, status } = await oneBucket('storage', { anonymous: 'Public' });
  await reconcile();
  apply({ anonymous: 'Download' });
  intercept(/^PUT .*policy/, () => ok(), 3);
  assert.equal((await reconcile()).severity, 'transient');
  assert.equal(await reconcile(), undefined);
  assert.deepEqual([levelOf(server.bucket('data').settings), status().dropped], ['Download', undefined]);
});

test('a tag that someone adds between our read and our write is kept', async () => {
  const { server, apply, reconcile, intercept } = await oneBucket('storage', { tags: { a: '1' } });
  await reconcile();
  const { settings } = server.bucket('data');
  apply({ tags: { a: '2' } });
  // The question of who is answering comes just before each write.
  intercept(/admin\/v3\/info/, (forward) => {
    settings.tagging = settings.tagging.replace('</TagSet>', '<Tag><Key>theirs</Key><Value>x</Value></Tag></TagSet>');
    return forward();
  });
  await reconcile();
  assert.match(settings.tagging, /<Key>a<\/Key><Value>2</);
  assert.match(settings.tagging, /<Key>theirs</);
});

test('an unrelated bucket whose tags may not be read stops no new bucket', async () => {
  const { server, reconcile, intercept } = await oneBucket('team', {});
  server.createBucket('unrelated');
  intercept(/unrelated\?tagging/, denied, Infinity);
  assert.equal(await reconcile(), undefined);
});

test('a bucket that could be ours, and whose tags may not be read, is not passed over', async () => {
  const { server, reconcile, intercept } = await oneBucket('team', {});
  server.createBucket('data-0123456789abcdef');
  intercept(/cdef\?tagging/, denied, Infinity);
  assert.equal((await reconcile()).reason, 'AccessDenied');
  assert.equal(server.buckets.size, 1);
});
