// On RustFS, whose own switch would take all rights from a group's members.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Simulation } from '../model/simulation.ts';
import { seededRandom } from '../support/random.ts';

async function oneGroup() {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  const { groups } = world.server.admin;
  async function after(spec) {
    world.apply('Group', 'storage', 'staff', spec);
    await world.reconcile('staff', 0);
    const { phase, reason } = world.items.get('staff').status;
    return [phase, reason, groups.get('staff').status, groups.get('staff').policies];
  }
  return { groups, after };
}

test('a group is disabled by taking its policies off, and gets them back', async () => {
  const { after } = await oneGroup();
  const policies = ['readonly'];
  await after({ policies });
  assert.deepEqual(await after({ policies, disabled: true }), ['Ready', 'Disabled', 'enabled', []]);
  assert.deepEqual((await after({ policies })).slice(2), ['enabled', policies]);
});

test('policies that are not declared could not be put back, so disabling is refused', async () => {
  const { groups, after } = await oneGroup();
  await after({});
  groups.get('staff').policies = ['readonly'];
  assert.deepEqual(await after({ disabled: true }), ['Failed', 'Unsupported', 'enabled', ['readonly']]);
});

test('a group that is disabled on the server stays so', async () => {
  const { groups, after } = await oneGroup();
  const policies = ['readonly'];
  await after({ policies });
  groups.get('staff').status = 'disabled';
  assert.deepEqual(await after({ policies, disabled: true }), ['Ready', 'Disabled', 'disabled', policies]);
});
