import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { load } from 'js-yaml';
import { namespace } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { answers, Daemon, eventually, mustRun, tempDir } from '../processes.ts';

/** A repository that Git's own CGI program serves on loopback. */
async function startRepository() {
  const folder = tempDir();
  const git = (...args) =>
    mustRun('git', ['-C', folder, '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args]);
  await git('init', '--initial-branch=main');
  const server = createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url, 'http://git');
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: folder, GIT_HTTP_EXPORT_ALL: '1', REQUEST_METHOD: request.method },
      ...{ PATH_INFO: pathname, QUERY_STRING: search.slice(1), CONTENT_TYPE: request.headers['content-type'] },
    };
    const backend = spawn('git', ['http-backend'], { env });
    request.pipe(backend.stdin);
    const reply = await buffer(backend.stdout);
    const end = reply.indexOf('\r\n\r\n');
    response.setHeader('content-type', /Content-Type: (.*)/.exec(reply.subarray(0, end).toString())?.[1] ?? '');
    response.end(reply.subarray(end + 4));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { folder, git, url: `http://127.0.0.1:${server.address().port}/.git` };
}

/** Flux's source and kustomize controllers, from FLUX_BIN, following a new repository. */
export async function startFlux({ kube, kubeconfig }) {
  const programs = process.env.FLUX_BIN;
  const crds = readdirSync(programs).filter((name) => name.includes('.toolkit.fluxcd.io_'));
  await kube.installCrds(crds.map((name) => load(readFileSync(join(programs, name), 'utf8'))));
  await kube.apply(namespace('flux-system'));
  const start = async (name, args) => {
    const health = `127.0.0.1:${await freePort()}`;
    const env = { KUBECONFIG: kubeconfig, RUNTIME_NAMESPACE: 'flux-system' };
    const all = [...args, '--metrics-addr=0', `--health-addr=${health}`, '--max-retry-delay=2s'];
    return new Daemon(join(programs, name), all, env, answers(`http://${health}/readyz`)).start();
  };
  const storage = `127.0.0.1:${await freePort()}`;
  await start('source-controller', [
    `--storage-path=${tempDir()}`,
    `--storage-addr=${storage}`,
    `--storage-adv-addr=${storage}`,
  ]);
  const startKustomize = (...args) => start('kustomize-controller', ['--requeue-dependency=1s', ...args]);
  let controller = await startKustomize();

  const { folder, git, url } = await startRepository();
  const source = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: 'flux-system', namespace: 'flux-system' },
    spec: { url, ref: { branch: 'main' }, interval: '1s' },
  };
  await kube.apply(source);

  return {
    folder,
    git,

    /** A file without text is removed. */
    async commit(files) {
      for (const [name, text] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, name)), { recursive: true });
        if (text === undefined) rmSync(join(folder, name));
        else writeFileSync(join(folder, name), text);
      }
      await git('add', '--all');
      await git('commit', '--message=change');
    },

    async restartWith(...args) {
      await controller.stop();
      controller = await startKustomize(...args);
    },

    /** Waits until the Kustomization has judged the newest commit so, and resolves to its message. */
    async reaches(kustomization, reason) {
      const head = (await git('rev-parse', 'HEAD')).trim();
      return eventually(async () => {
        const { status } = await kube.get(kustomization);
        const ready = status.conditions.find(({ type }) => type === 'Ready');
        const revision = ready.status === 'True' ? status.lastAppliedRevision : status.lastAttemptedRevision;
        if (ready.reason === reason && revision.endsWith(head)) return ready.message;
        throw new Error(`${kustomization.metadata.name} is not ${reason}: ${JSON.stringify(status.conditions)}`);
      });
    },
  };
}
