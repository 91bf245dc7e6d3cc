import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { startCluster } from '../support/cluster.ts';
import { freePort } from '../support/ports.ts';
import { answers, Daemon, mustRun, stopAll, tempDir } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';

const { include: FOLDERS } = JSON.parse(readFileSync(join(ROOT, 'tsconfig.json'), 'utf8'));
const SOURCES = [
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.types.json',
  '.gitignore',
  'deploy',
  ...FOLDERS,
];
// npm needs the caller's registry and cache settings.
const env = { ...process.env, npm_config_prefer_offline: 'true', NODE_TEST_CONTEXT: undefined };
const shell = (command, cwd) => mustRun('sh', ['-c', command], { cwd, env });

let cluster;
before(async () => {
  cluster = await startCluster();
});
after(stopAll);

async function assertRuns(program, ...prefix) {
  await cluster.kube.installCrds(loadAll(await mustRun(program, [...prefix, 'crds'])));
  for (const command of ['serve', 'worker']) {
    const settings = { PORT: await freePort(), BIND_ADDRESS: '127.0.0.1', KUBECONFIG: cluster.kubeconfig };
    const daemon = await new Daemon(
      program,
      [...prefix, command],
      settings,
      answers(`http://127.0.0.1:${settings.PORT}/readyz`),
    ).start();
    assert.equal(await daemon.stop('SIGTERM'), 0);
  }
}

function assertSmall(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map((path) => statSync(join(folder, path)).size);
  const megabytes = sizes.reduce((sum, size) => sum + size) / 1e6;
  assert.ok(megabytes < 20, `${megabytes} MB`);
}

async function installFrom(source) {
  const project = tempDir();
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  await shell(`npm install ${source}`, project);
  await assertRuns(join(project, 'node_modules/.bin/tenantry'));
  assertSmall(join(project, 'node_modules'));
  return project;
}

function copyOfSources() {
  const folder = tempDir();
  for (const path of SOURCES) cpSync(join(ROOT, path), join(folder, path), { recursive: true });
  return folder;
}

test('the packed package runs outside the checkout, and exports compose with its types', async () => {
  // Packing builds, and other tests are running from this checkout's build.
  const folder = copyOfSources();
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  await shell('npm pack', folder);
  const project = await installFrom(join(folder, 'tenantry-*.tgz'));
  const program = `import { compose, type Tenant } from 'tenantry';
    const tenant: Tenant = { apiVersion: 'v', kind: 'Tenant', metadata: { name: 'a' }, spec: { pools: [{ name: 'b', servers: 1, persistence: { volumesPerServer: 1 } }] } };
    // @ts-expect-error The types know the fields.
    void tenant.spec.bukets;
    console.log(compose({ tenant, children: [], related: [] }, new Date()).status.reason);`;
  writeFileSync(join(project, 'use.ts'), program);
  assert.equal(
    await shell(
      `${join(ROOT, 'node_modules/.bin/tsc')} --strict --module nodenext --skipLibCheck use.ts && node use.js`,
      project,
    ),
    'Progressing\n',
  );
});

test('it installs from a git URL', async () => {
  const repository = copyOfSources();
  await shell(
    'git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm test',
    repository,
  );
  await installFrom(`git+file://${repository}`);
});

test("the Dockerfile's steps, run without a container engine, give a program that needs no write access", async () => {
  const stages = {};
  let here, entrypoint;
  for (const [, instruction, rest] of readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8').matchAll(
    /^([A-Z]+) (.*)$/gm,
  )) {
    const words = rest.split(' ').filter((word) => !word.startsWith('--'));
    if (instruction === 'FROM') {
      const [base, , name] = words;
      stages[name] = here = tempDir();
      if (stages[base]) await mustRun('cp', ['-al', `${stages[base]}/.`, here]);
    } else if (instruction === 'RUN') await shell(rest, here);
    else if (instruction === 'USER') assert.match(rest, /^[1-9]\d*:\d+$/);
    else if (instruction === 'ENTRYPOINT') entrypoint = JSON.parse(rest);
    else if (instruction === 'COPY') {
      const sources = words.slice(0, -1).map((path) => path.replace('/app/', ''));
      const cwd = stages[/--from=(\S+)/.exec(rest)?.[1] ?? ''] ?? ROOT;
      await mustRun('cp', ['-R', ...sources, join(here, words.at(-1))], { cwd });
    }
  }
  assertSmall(here);
  // Node's permission model stands in for the read-only file system.
  const readOnly = [
    process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission',
    '--allow-fs-read=*',
  ];
  if (process.allowedNodeEnvironmentFlags.has('--allow-net')) readOnly.push('--allow-net');
  await assertRuns(entrypoint[0], ...readOnly, entrypoint[1].replace('/app', here));
});
