// Servers as companies have them. What can work does, and the rest is refused with its cause.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { load, loadAll } from 'js-yaml';
import { SCOPES } from '../../backends/garage/token.ts';
import { importFrom } from '../support/imports.ts';
import { GROUP, NEEDS_DEBIAN, PERSON, startLdap } from '../support/programs/ldap.ts';
import { allow, asStream, newKeys, resource, secret, valuesOf } from '../support/manifests.ts';
import { behindNginx, KEEPS_HOST } from '../support/programs/nginx.ts';
import { startOpenId } from '../support/programs/openid.ts';
import { eventually, mustRun, stopAll, tempDir, tenantry } from '../support/processes.ts';
import { abilitiesOf, clientFrom } from '../support/s3.ts';
import { backendFor, startGarage, startMinio, startOldestMinio, startRustfs } from '../support/programs/servers.ts';
import { tool, without } from '../support/tools.ts';
import { migration } from '../support/migration.ts';

after(stopAll);

const APP = newKeys('app');
const RULES = { rules: [{ id: 'old', expiration: { days: 30 } }] };
const READS = [{ bucket: 'data', access: 'Read' }];

/** Runs a command on a Tenant. `keyIn` gives the values of a Secret that it generated. */
function commandsOn({ external, keys }, more = []) {
  const out = join(tempDir(), 'secrets.yaml');
  const run = (command, spec) => {
    const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' }, ...spec });
    const input = asStream([secret(undefined, 'root', keys), secret(undefined, 'app', APP), ...more, tenant]);
    return tenantry([command, '-', '--secrets-out', out], { input });
  };
  return {
    async applies(spec) {
      const { code, stderr } = await run('apply', spec);
      assert.equal(code, 0, stderr);
      assert.match((await run('plan', spec)).stdout, /^No changes/m);
    },
    async refuses(spec, cause) {
      const { code, stderr } = await run('apply', spec);
      assert.match(`${code} ${stderr}`, new RegExp(`^1 .*${cause.source}`, 's'));
    },
    /** By name, what `audit --bucket data` says. */
    async access() {
      const tenant = resource('Tenant', undefined, 'prod', { external, credsSecret: { name: 'root' } });
      const input = asStream([secret(undefined, 'root', keys), tenant]);
      const { stdout } = await tenantry(['audit', '-', '--bucket', 'data', '-o', 'json'], { input });
      return Object.fromEntries(
        JSON.parse(stdout).access.map((row) => [row.name, `${row.type}: ${row.read} ${row.write}`]),
      );
    },
    keyIn: (name) => valuesOf(loadAll(readFileSync(out, 'utf8')).find(({ metadata }) => metadata.name === name)),
  };
}

const MINIOS = { MinIO: startMinio, 'the oldest MinIO': startOldestMinio };

for (const [title, start] of Object.entries(MINIOS)) {
  describe(`${title} with LDAP`, { skip: NEEDS_DEBIAN }, () => {
    const base = {
      buckets: [{ name: 'data', lifecycle: RULES }],
      policies: [{ name: 'all', document: { inline: allow(['s3:*']) } }],
    };
    const onlyNewest = { skip: title !== 'MinIO' && 'the newest stands for it' };
    let minio, commands, ldap;
    before(async () => {
      ldap = await startLdap();
      commands = commandsOn((minio = await start({ more: ldap.forMinio })));
      await commands.applies(base);
      await minio.mc('idp', 'ldap', 'policy', 'attach', 's', 'all', '--user', PERSON);
      await minio.mc('idp', 'ldap', 'policy', 'attach', 's', 'readonly', '--group', GROUP);
      await minio.mc('admin', 'user', 'svcacct', 'add', 's', 'app', '--access-key', 'by-hand');
    });

    test('users, groups and keys of its own are refused, with the way to a key', async () => {
      const specs = [
        { users: [{ name: 'app' }] },
        { groups: [{ name: 'team', policies: ['all'] }] },
        { accessKeys: [{ name: 'plain', grants: READS }] },
        { buckets: [{ name: 'data', connectionSecret: { name: 'data' } }] },
      ];
      for (const spec of specs) await commands.refuses({ ...base, ...spec }, /with LDAP .* whose user is a login name/);
      for (const user of ['nobody', `uid=nobody,${GROUP}`])
        await commands.refuses({ ...base, accessKeys: [{ name: 'lost', user }] }, /LDAP login name, not the DN/);
      await commands.refuses({ ...base, accessKeys: [{ name: 'all', user: minio.keys.accesskey }] }, /root's rights/);
    });

    test('a login name gets a key with no more than its grants, which can be switched off', async () => {
      const key = { name: 'person', user: 'app', grants: READS };
      await commands.applies({ ...base, accessKeys: [key] });
      const client = clientFrom(commands.keyIn('person'));
      assert.equal(await abilitiesOf(client, minio.s3, 'data'), 'get list');
      await commands.applies({ ...base, accessKeys: [{ ...key, disabled: true }] });
      assert.equal(await abilitiesOf(client, minio.s3, 'data'), '');
    });

    test('migrate moves its buckets, and names each key that stays', async () => {
      const said = await migration(minio, await startMinio()).must('--accept-loss', 'keys,policies');
      assert.match(said, new RegExp(`key by-hand: it belongs to ${PERSON}[^]*that the source listed are copied`));
    });

    test("migrate gives the directory's entries their policies on another server with LDAP", onlyNewest, async () => {
      const other = await start({ more: ldap.forMinio });
      const moving = migration(minio, other, '--accept-loss', 'keys');
      await moving.must();
      assert.equal(await abilitiesOf(await ldap.signIn(other), other.s3, 'data'), 'get list put delete');
      await other.stop();
    });

    test('audit names its people, groups and keys, with their rights', async () => {
      const access = await commands.access();
      assert.deepEqual(
        [access[PERSON], access[GROUP], access['by-hand']],
        ['LDAP user: yes yes', 'LDAP group: yes no', 'service account: yes yes'],
      );
    });

    test('import declares people and groups with their policies, and names their keys', async () => {
      const text = await importFrom(minio);
      const { users, groups, accessKeys } = load(text).spec;
      assert.deepEqual(users, [{ name: 'app', ldap: PERSON, policies: ['all'], adopt: true }]);
      assert.deepEqual(groups, [{ name: 'readers', ldap: GROUP, policies: ['readonly'], adopt: true }]);
      assert.equal(accessKeys, undefined);
      assert.ok(text.includes(`key by-hand: it belongs to ${PERSON}`), text);
    });

    test(
      "a User or Group gives a directory's entry its policies, and takes them away when it is removed",
      onlyNewest,
      async () => {
        const person = { name: 'app', ldap: PERSON.replace('uid=app,', 'UID=App, '), policies: [] };
        const readers = { name: 'readers', ldap: GROUP, policies: ['readonly'] };
        const lost = { name: 'lost', ldap: GROUP.replace('readers', 'nobody'), policies: ['all'] };
        await commands.refuses(
          { ...base, users: [person], groups: [lost] },
          /(?=.*with other policies)(?=.*no such entry)/,
        );
        await commands.applies({ ...base, users: [{ ...person, adopt: true }], groups: [readers] });
        const session = await ldap.signIn(minio);
        const rights = () => abilitiesOf(session, minio.s3, 'data');
        assert.equal(await rights(), 'get');
        const key = { name: 'its-key', user: 'app', grants: READS };
        await commands.applies({ ...base, users: [{ ...person, policies: ['all'] }], accessKeys: [key] });
        assert.equal(await rights(), 'get list put delete');
        assert.equal(await abilitiesOf(clientFrom(commands.keyIn('its-key')), minio.s3, 'data'), 'get list');
        await commands.applies(base);
        assert.equal(await rights(), '');
      },
    );
  });

  test(`${title} with OpenID has users and keys of its own too, and import names the keys of those who sign in`, async () => {
    const provider = await startOpenId();
    const minio = await start({ more: provider.forMinio });
    const commands = commandsOn(minio);
    await commands.applies({
      buckets: [{ name: 'data' }],
      users: [{ name: 'app', policies: ['readonly'] }],
      accessKeys: [{ name: 'reader', grants: READS }],
    });
    assert.equal(await abilitiesOf(clientFrom(commands.keyIn('reader')), minio.s3, 'data'), 'get list');

    const WebIdentityToken = provider.tokenFor({ sub: 'someone', policy: 'readwrite' });
    const body = new URLSearchParams({ Action: 'AssumeRoleWithWebIdentity', Version: '2011-06-15', WebIdentityToken });
    const reply = await (await fetch(minio.endpoint, { method: 'POST', body })).text();
    const session = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map((name) => reply.match(`<${name}>(.*?)<`)[1]);
    const env = { MC_HOST_s: minio.endpoint.replace('//', `//${session.join(':')}@`), MC_UPDATE: 'off' };
    await mustRun(tool('mc'), ['admin', 'user', 'svcacct', 'add', 's', session[0], '--access-key', 'by-hand'], { env });

    const access = await commands.access();
    // On the oldest, audit cannot tell all of that key's rights.
    const rights = title.includes('oldest') ? 'partly partly' : 'yes yes';
    assert.deepEqual(
      [access.default, access['by-hand']],
      ['OpenID provider: partly partly', `service account: ${rights}`],
    );
    assert.ok(Object.values(access).includes('OpenID user: yes yes'));

    const text = await importFrom(minio);
    assert.match(text, /key by-hand: it belongs to someone who signs in through OpenID/);
    const { stdout } = await migration(minio, await startGarage()).run('--dry-run');
    assert.match(stdout, /key by-hand: it belongs to someone who signs in through OpenID/);
    const { users, accessKeys } = load(text).spec;
    assert.deepEqual([users.map(({ name }) => name), accessKeys], [[APP.accesskey], undefined]);
  });

  describe(`${title} with site replication`, () => {
    let here, there, remote, commands;
    const rulesOf = async (bucket) => (await here.s3.read(`/${bucket}?replication`)).match(/<ID>.*?<\/ID>/g).join();
    // A deleted version shows as a delete marker until the other site has deleted it too.
    const versionsIn = async (bucket) => (await here.s3.read(`/${bucket}?versions`)).match(/<Version>/g) ?? [];
    before(async () => {
      [here, there, remote] = await Promise.all([start(), start(), start()]);
      const aliases = Object.entries({ here, there }).map(([name, { endpoint, keys }]) => [
        `MC_HOST_${name}`,
        endpoint.replace('//', `//${keys.accesskey}:${keys.secretkey}@`),
      ]);
      await mustRun(tool('mc'), ['admin', 'replicate', 'add', 'here', 'there'], { env: Object.fromEntries(aliases) });
      await remote.mc('mb', '--with-versioning', 's/copy', 's/cold');
      commands = commandsOn(here, [secret(undefined, 'remote', remote.keys)]);
    });

    test('buckets, users and keys reach the other site, and its rules are left alone', async () => {
      const buckets = [{ name: 'data', replication: [], lifecycle: RULES, connectionSecret: { name: 'data' } }];
      await commands.applies({ buckets, users: [{ name: 'app', policies: ['readonly'] }] });
      assert.match(await rulesOf('data'), /^<ID>site-repl-[^,]*$/);
      await clientFrom(commands.keyIn('data')).write('/data/object', 'text');
      const elsewhere = clientFrom({ ...commands.keyIn('data'), AWS_ENDPOINT_URL: there.endpoint });
      await eventually(async () => (await elsewhere.read('/data/object')) === 'text');
    });

    test(
      'a user that was narrowed while disabled is enabled only once the other site knows',
      { skip: start !== startMinio && 'it takes half a minute' },
      async () => {
        const [{ identities }, accessKey] = [backendFor(here), 'returning'];
        await identities.writeUser({ accessKey, secretKey: APP.secretkey });
        await identities.attachPolicies(accessKey, ['readwrite']);
        await identities.setUserEnabled(accessKey, false);
        await identities.attachPolicies(accessKey, []);
        await eventually(() => identities.setUserEnabled(accessKey, true), 120_000, 1000);
        assert.deepEqual(await backendFor(there).identities.readUser(accessKey), { enabled: true, policies: [] });
        await identities.removeUser(accessKey);
      },
    );

    test('what it forbids is refused by name, and changes nothing', async () => {
      const rules = await rulesOf('data');
      await commands.refuses(
        { buckets: [{ name: 'data', versioning: false }] },
        /site replication keeps every version/,
      );
      for (const { endpoint } of [remote, there]) {
        const replication = [{ destination: { endpoint, bucket: 'copy', credsSecret: { name: 'remote' } } }];
        await commands.refuses({ buckets: [{ name: 'data', versioning: true, replication }] }, /has site replication/);
      }
      assert.equal(await rulesOf('data'), rules);
    });

    test('import names its rules and its key, and declares neither', async () => {
      const text = await importFrom(here);
      assert.doesNotMatch(JSON.stringify(load(text)), /replicat/);
      assert.match(text, /bucket data: the rules that site replication gave it/);
      const { stdout } = await migration(here, await startGarage()).run('--dry-run');
      for (const said of [text, stdout]) assert.match(said, /key site-replicator-0: site replication uses it/);
      assert.doesNotMatch(stdout, /(User|AccessKey) site-replicator/);
    });

    test('old heartbeats and trial objects do not pile up as versions', async () => {
      const { records } = backendFor(here);
      for (const beat of ['one', 'two', 'three'])
        await records.write('tnt.h.prod', beat, await records.read('tnt.h.prod'));
      assert.equal((await records.read('tnt.h.prod')).text, 'three');
      await eventually(async () => assert.deepEqual(await versionsIn('tnt.h.prod'), ['<Version>']), 30_000);
      const tier = {
        name: 'COLD',
        type: 'minio',
        minio: { endpoint: remote.endpoint, bucket: 'cold' },
        credsSecret: { name: 'remote' },
      };
      await commands.applies({ tiers: [tier] });
      await eventually(async () => assert.deepEqual(await versionsIn('tnt.proof'), []), 30_000);
    });
  });
}

describe('Garage with an admin token of its own', () => {
  const spec = {
    buckets: [
      {
        name: 'data',
        lifecycle: RULES,
        quota: { size: '1Gi' },
        aliases: ['other'],
        connectionSecret: { name: 'data' },
      },
    ],
    accessKeys: [{ name: 'reader', grants: READS }],
  };
  let garage;
  before(async () => (garage = await startGarage()));
  async function withToken(fields) {
    const { secretToken: token } = await garage.call('CreateAdminToken', { name: 'tenantry', ...fields });
    return { ...garage, keys: { token } };
  }

  test('a scope that is lacking is named, and holds up only what needs it', async () => {
    const lacking = async (names) => commandsOn(await withToken({ scope: SCOPES.filter((name) => !names.test(name)) }));
    await (await lacking(/CreateKey/)).refuses(spec, /may not keep the record.*scope lacks CreateKey/);
    const commands = await lacking(/AddBucketAlias|GetClusterStatus/);
    await commands.applies({ buckets: [{ name: 'plain' }] });
    await commands.refuses({ buckets: [{ name: 'plain', aliases: ['more'] }] }, /scope lacks AddBucketAlias/);
  });

  test('an expired token is said to be', async () => {
    const expired = await withToken({ scope: ['*'], expiration: '2020-01-01T00:00:00Z' });
    await commandsOn(expired).refuses(spec, /token has expired/);
  });

  test('the scopes in the manual are all that is needed', async () => {
    const manual = readFileSync(new URL('../../docs/reference/servers.md', import.meta.url), 'utf8');
    const scope = /--scope (\S+)/.exec(manual)[1].split(',');
    assert.deepEqual(scope, SCOPES);
    const scoped = await withToken({ scope });
    await commandsOn(scoped).applies(spec);
    assert.equal(load(await importFrom(scoped)).spec.buckets.length, 2);
  });
});

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['Garage', startGarage],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(`${title} behind nginx`, { skip }, () => {
    const spec = { buckets: [{ name: 'data', lifecycle: RULES, connectionSecret: { name: 'data' } }] };
    let server;
    before(async () => (server = await start()));

    test('with the Host header passed on, all works', async () => {
      const commands = commandsOn(await behindNginx(server, KEEPS_HOST));
      await commands.applies(spec);
      await clientFrom(commands.keyIn('data')).write('/data/object', 'text');
    });

    test('without it, or without its port, the proxy is named', async () => {
      for (const settings of ['', 'proxy_set_header Host $host;'])
        await commandsOn(await behindNginx(server, settings)).refuses(
          { buckets: [{ name: 'other', lifecycle: RULES }] },
          /(nginx is in front|a proxy before).*proxy_set_header Host \$http_host/,
        );
    });

    test('what nginx refuses by itself is put down to it', async () => {
      const small = await behindNginx(server, `${KEEPS_HOST} client_max_body_size 10;`);
      await commandsOn(small).refuses({ buckets: [{ name: 'large', lifecycle: RULES }] }, /client_max_body_size/);
      const closed = await behindNginx(server, `${KEEPS_HOST} location ~ /admin/|^/closed { deny all; }`);
      await commandsOn(closed).refuses(
        { buckets: [{ name: 'closed', lifecycle: RULES }] },
        /from nginx: have it pass on/,
      );
    });
  });
}
