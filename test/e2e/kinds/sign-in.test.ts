import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { load } from 'js-yaml';
import { newCa } from '../../support/certificates.ts';
import { importFrom } from '../../support/imports.ts';
import { allow, MARKER, newSecret, secret } from '../../support/manifests.ts';
import { migration } from '../../support/migration.ts';
import { freePort } from '../../support/ports.ts';
import { eventually, tenantry } from '../../support/processes.ts';
import { ref } from '../../support/programs/kube.ts';
import { signInToConsole, startProvider, tradeToken } from '../../support/programs/oidc-provider.ts';
import { byName, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { startWebhook } from '../../support/programs/webhook.ts';
import { abilitiesOf } from '../../support/s3.ts';
import { without } from '../../support/tools.ts';
import { startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: { RESYNC: '3s', RETRY: '1s' } });
  kube = world.kube;
});
after(() => world.stop());

const run = (...args) => tenantry(args, { env: { KUBECONFIG: world.cluster.kubeconfig } });
const READS = {
  Statement: ['reports', 'reports/*'].flatMap((arn) => allow(['s3:GetObject', 's3:ListBucket'], arn).Statement),
};

/** RustFS only stops when it is asked to restart. */
function supervise(server) {
  const again = (exit) => exit[0] === 0 && server.start().then(() => supervise(server));
  void server.exited.then(again);
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    const isRustfs = title === 'RustFS';
    let server, space, provider, untrusted, silent, hook, rustfsVariables;
    before(async () => {
      const host = process.env.RUSTFS_BIN ? new URL(byName('http://127.0.0.1')).hostname : '127.0.0.1';
      [provider, hook] = [await startProvider({ host }), await startWebhook()];
      untrusted = await startProvider({ host, certificate: newCa().issue(host) });
      silent = `http://${host}:${await freePort()}`;
      const origins = [provider.issuer, untrusted.issuer, silent, hook.origin].join();
      rustfsVariables = {
        RUSTFS_OUTBOUND_ALLOW_ORIGINS: origins,
        RUSTFS_NOTIFY_ENABLE: true,
        RUSTFS_AUDIT_ENABLE: true,
      };
      server = await start({ more: rustfsVariables });
      if (isRustfs) supervise(server);
      provider.callbacks.push(`${server.endpoint}/rustfs/admin/v3/oidc/callback/company`);
      space = await world.space(server);
      await kube.apply(secret(space.name, 'sso', { clientSecret: provider.rotate() }));
      await kube.ready(await kube.apply(tenant()));
    });

    const tenant = (lists) =>
      space.tenant({
        buckets: [{ name: 'reports' }, { name: 'payroll' }],
        policies: [{ name: 'analysts', document: { inline: READS } }],
        ...lists,
      });
    const company = (oidc, more) => ({
      name: 'company',
      oidc: { issuer: provider.issuer, clientId: 'storage', claim: 'groups', scopes: ['openid', 'groups'], ...oidc },
      credsSecret: { name: 'sso' },
      allowRestart: true,
      ...more,
    });
    const declare = (...identityProviders) => kube.apply(tenant({ identityProviders }));
    const item = () => ref('IdentityProvider', space.name, 'prod.company');
    const keyOf = async (login, more) => tradeToken(server, await provider.signIn(login), more);
    const rightsOf = async (client) => [
      await abilitiesOf(client, server.s3, 'reports'),
      await abilitiesOf(client, server.s3, 'payroll'),
    ];
    const setByHand = (line) =>
      isRustfs
        ? server.s3.write('/rustfs/admin/v3/set-config-kv', line)
        : server.mc('admin', 'config', 'set', 's', ...line.split(' '));

    test('a provider that the server cannot load is named for its cause, and nothing is saved', async () => {
      const cases = [
        [`${provider.issuer}/realms/other`, 'Failed', 'WrongIssuer'],
        [untrusted.issuer, 'Pending', 'ProviderUntrusted'],
        [silent, 'Pending', 'ProviderUnreachable'],
        ...(isRustfs
          ? [
              [byName(hook.origin), 'Pending', 'ProviderNotAllowed'],
              [hook.origin, 'Failed', 'ProviderNotAllowed'],
            ]
          : []),
      ];
      for (const [issuer, phase, reason] of cases) {
        await declare(company({ issuer }));
        await kube.reaches(item(), phase, reason);
      }
      assert.equal(load(await importFrom(server)).spec.identityProviders, undefined);
    });

    test("after a restart, a sign-in gives a key with its group's policy and nothing else", async () => {
      await declare(company({}, { allowRestart: false }));
      assert.match((await kube.reaches(item(), 'Pending', 'RestartNeeded')).message, /allowRestart/);
      assert.equal(await keyOf('one+analysts'), undefined);

      await kube.ready(await declare(company()));
      assert.deepEqual(await rightsOf(await keyOf('one+analysts')), ['get list', '']);
      assert.equal(await keyOf('two+sales'), undefined);
    });

    test(
      'a value that names no policy bars the sign-in, unless another names a Group',
      { skip: !isRustfs },
      async () => {
        assert.equal(await keyOf('one+analysts+sales'), undefined);
        await kube.ready(await kube.apply(space.item('Group', 'finance', { policies: ['analysts'] })));
        assert.deepEqual(await rightsOf(await keyOf('one+finance+sales')), ['get list', '']);
      },
    );

    test('a new client secret is loaded, and a new label on its Secret changes nothing', async () => {
      const follows = async (changed) => {
        const { resourceVersion } = (await kube.apply(changed)).metadata;
        return eventually(async () => {
          const status = await kube.ready(item());
          return status.inputs['Secret/sso'] === resourceVersion && status;
        });
      };
      // It holds what MinIO's own parser would take for another setting.
      const rotated = secret(space.name, 'sso', {
        clientSecret: provider.rotate(`${newSecret()}_role_policy=x_comment=y`),
      });
      const { sent } = await follows(rotated);
      if (isRustfs)
        assert.deepEqual(await rightsOf(await signInToConsole(server, 'company', 'one+analysts')), ['get list', '']);
      else assert.ok((await server.mc('admin', 'config', 'export', 's')).includes(provider.clientSecret));
      rotated.metadata.labels = { team: 'platform' };
      assert.equal((await follows(rotated)).sent, sent);
    });

    test('drift is repaired, and its Event and log line give both values', async () => {
      await setByHand('identity_openid:company claim_name=email');
      if (!isRustfs) await server.stop().then(() => server.start());
      const told = /updated oidc \(claim: found "email", put back "groups"/;
      await kube.event(space.name, 'DriftRepaired', told);
      assert.match(world.worker.output.replaceAll('\\"', '"'), told);
      await kube.ready(item());
      assert.deepEqual(await rightsOf(await keyOf('one+analysts')), ['get list', '']);
    });

    test('an upload arrives in the audit webhook with its token, with no restart', async () => {
      const token = newSecret();
      const siem = (more) =>
        space.item('EventTarget', 'siem', {
          webhook: { endpoint: hook.origin },
          credsSecret: { name: 'siem' },
          ...more,
        });
      await kube.apply(secret(space.name, 'siem', { token }));
      await kube.ready(await kube.apply(siem({ auditLog: true })));
      await server.s3.write('/payroll/june.csv', 'text');
      const isUpload = ({ entry }) => entry.api?.object === 'june.csv' && /PutObject/.test(entry.api.name);
      const { entry, authorization } = await eventually(() => hook.received.find(isUpload) ?? false);
      assert.deepEqual([entry.api.bucket, authorization], ['payroll', `Bearer ${token}`]);
      assert.ok(JSON.stringify(entry).includes(server.keys.accesskey));

      await setByHand(`audit_webhook:siem endpoint=${hook.origin}/${MARKER}`);
      await kube.event(space.name, 'DriftRepaired', /updated auditLog \(endpoint: found "http:.*put back "http:/);
    });

    test('import declares the provider and the audit target, with no secret', async () => {
      const text = await importFrom(server);
      const { identityProviders, eventTargets } = load(text).spec;
      assert.deepEqual(identityProviders, [{ name: 'company', oidc: company().oidc, adopt: true }]);
      assert.deepEqual(
        eventTargets.map(({ name, auditLog }) => [name, auditLog]),
        [['siem', true]],
      );
      assert.ok(!text.includes(MARKER));
    });

    test('migrate moves them to another MinIO, and names them where they cannot go', { skip: isRustfs }, async () => {
      const [minio, garage] = await Promise.all([startMinio(), startGarage()]);
      const { stdout } = await migration(server, garage).run('--dry-run');
      assert.match(stdout, /identity provider company: Garage has none/);

      const moving = migration(server, minio);
      assert.match((await moving.run()).stderr, /IdentityProvider company.*RestartNeeded/s);
      await minio.stop().then(() => minio.start());
      assert.ok(!(await moving.must()).includes(MARKER));
      const client = await tradeToken(minio, await provider.signIn('one+analysts'));
      assert.equal(await abilitiesOf(client, minio.s3, 'reports'), 'get list');
      const config = await minio.mc('admin', 'config', 'export', 's');
      assert.ok(config.includes(provider.clientSecret) && config.includes('audit_webhook:siem'));
      await Promise.all([minio.stop(), garage.stop()]);
    });

    test(
      'migrate to RustFS goes on once that has been restarted',
      { skip: isRustfs || without('RUSTFS_BIN') },
      async () => {
        const rustfs = await startRustfs({ more: rustfsVariables });
        const moving = migration(server, rustfs, '--accept-loss', 'policies');
        assert.match((await moving.run()).stderr, /IdentityProvider company.*RestartNeeded/s);
        await sleep(2000);
        await rustfs.stop().then(() => rustfs.start());
        await moving.must();
        const client = await tradeToken(rustfs, await provider.signIn('one+analysts'));
        assert.equal(await abilitiesOf(client, rustfs.s3, 'reports'), 'get list');
        await rustfs.stop();
      },
    );

    test('policies for all who sign in are a risk in plan, and a finding of audit if they are sweeping', async () => {
      const forAll = company({ claim: undefined, policies: ['readwrite'] });
      const input = JSON.stringify(tenant({ identityProviders: [forAll] }));
      const plan = await tenantry(['plan', '-', '--cluster'], { input, env: { KUBECONFIG: world.cluster.kubeconfig } });
      assert.match(plan.stdout, /everyone who can sign in at http\S+ gets readwrite/, plan.stderr);
      assert.ok(!plan.stdout.includes(MARKER));

      await kube.ready(await declare(forAll));
      const { roleArn } = await kube.ready(item());
      const client = await keyOf('three', roleArn && { RoleArn: roleArn });
      assert.equal(await abilitiesOf(client, server.s3, 'payroll'), 'get list put delete');
      const { stdout } = await run('audit', '--cluster', '--store', `${space.name}/prod`, '-o', 'json');
      const found = JSON.parse(stdout).findings.filter(({ kind }) => kind === 'IdentityProvider');
      assert.deepEqual(
        found.map(({ check }) => check),
        ['all-buckets'],
      );
    });

    test('removing it ends sign-in and says how long sessions last, and putting it back undoes that', async () => {
      await kube.ready(await declare(company()));
      const session = await keyOf('one+analysts');
      await declare();
      await kube.gone(item());
      await kube.event(space.name, 'AccessEnded', /sign-in with company ends.*at most (365 days|12 hours)/);
      assert.equal(await keyOf('one+analysts'), undefined);
      assert.deepEqual(await rightsOf(session), ['get list', '']);

      await kube.ready(await declare(company({}, { deletionPolicy: 'Delete' })));
      assert.ok(await keyOf('one+analysts'));
      await declare();
      await kube.gone(item());
      assert.equal(await keyOf('one+analysts'), undefined);
      assert.doesNotMatch(await importFrom(server), /company/);
      await kube.delete(tenant());
    });
  });
}
