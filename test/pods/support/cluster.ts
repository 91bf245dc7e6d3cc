import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { CHART } from '../../support/chart.ts';
import { ref } from '../../support/programs/kube.ts';
import { namespace, unique } from '../../support/manifests.ts';
import { freePort } from '../../support/ports.ts';
import { Daemon, eventually, mustRun, stopAll, tempDir } from '../../support/processes.ts';
import { ROOT, tool } from '../../support/tools.ts';
import { writeImage } from './images.ts';
import { kubeFrom } from './kubeconfig.ts';

export const SYSTEM = 'tenantry-system';
export const RESTRICTED = {
  'pod-security.kubernetes.io/enforce': 'restricted',
  'pod-security.kubernetes.io/warn': 'restricted',
};

function loadArchive(archive) {
  const command = process.env.PODS_LOAD_IMAGE;
  if (!command) throw new Error('set PODS_LOAD_IMAGE to a command that loads an image archive into the cluster');
  execFileSync('sh', ['-c', `${command} "$0"`, archive], { stdio: 'pipe' });
}

/** The cluster that `npm run test:pods` started, or was given. */
export async function podCluster() {
  const { NODE_DIR, PODS_KUBECONFIG, PODS_IMAGE, PODS_IMAGE_ARCHIVE, HOME } = process.env;
  const kubeconfig = PODS_KUBECONFIG ?? (NODE_DIR && join(NODE_DIR, 'kubeconfig'));
  if (!kubeconfig || !PODS_IMAGE) throw new Error('run this with npm run test:pods');
  const kube = await kubeFrom(kubeconfig);
  // A named cluster's credential plugin may need HOME.
  const env = { HOME, KUBECONFIG: kubeconfig, KUBECACHEDIR: tempDir(), HELM_CACHE_HOME: tempDir() };
  const helm = (args, input) => mustRun(tool('helm'), [...args, '--namespace', SYSTEM], { env, input, cwd: ROOT });
  const namespaces = [];
  let installed = false;

  const cluster = {
    kube,
    kubeconfig,

    /** Resolves to the output, and rejects if kubectl fails. */
    kubectl: (args, input) => mustRun(tool('kubectl'), args, { env, input }),

    /** Resolves to the name of a new namespace. */
    async namespace(labels = RESTRICTED, name = unique('pods')) {
      await kube.request('POST', '/api/v1/namespaces', namespace(name, labels));
      namespaces.push(name);
      await eventually(async () => Boolean(await kube.get(ref('ServiceAccount', name, 'default'))));
      return name;
    },

    /** Makes an image as `writeImage` does, and resolves to its name. */
    async loadImage(name, contents) {
      const archive = join(tempDir(), 'image.tar');
      await writeImage(archive, name, contents);
      loadArchive(archive);
      rmSync(archive);
      return name;
    },

    /** Loads the image built from deploy/Dockerfile into the cluster, and gives its name. */
    ourImage() {
      if (PODS_IMAGE_ARCHIVE) loadArchive(PODS_IMAGE_ARCHIVE);
      return PODS_IMAGE;
    },

    /** Installs or upgrades the chart, with the image built from deploy/Dockerfile, and waits for its pods. */
    async installChart(values = {}) {
      if (!installed) cluster.ourImage();
      if (!namespaces.includes(SYSTEM)) await cluster.namespace(RESTRICTED, SYSTEM);
      installed = true;
      const [, repository, tag] = /^(.*):([^:]*)$/.exec(PODS_IMAGE);
      const all = JSON.stringify({ clusterId: 'pods', image: { repository, tag }, ...values });
      await helm(['upgrade', '--install', 'tenantry', CHART, '--values', '-'], all);
      await cluster.kubectl(['rollout', 'status', 'deployment', '-n', SYSTEM, '--timeout=180s']);
    },

    /** Resolves to a host:port for a Service. On a named cluster it is a port-forward, which ends with its pod. */
    async reach(space, service, port) {
      if (!PODS_KUBECONFIG) return `${service}.${space}.svc:${port}`;
      const local = await freePort();
      const args = ['port-forward', '-n', space, `service/${service}`, `${local}:${port}`];
      await new Daemon(tool('kubectl'), args, env, ({ output }) => output.includes('Forwarding')).start();
      return `127.0.0.1:${local}`;
    },

    /** Our own node is thrown away whole. A named cluster loses what the tests made, but for the CRDs. */
    async stop() {
      await stopAll();
      if (!PODS_KUBECONFIG) return;
      const remove = (name) => cluster.kubectl(['delete', 'namespace', name, '--timeout=300s']);
      // Tenants need the chart in order to finish deleting.
      for (const name of namespaces.toReversed()) {
        if (installed && name !== SYSTEM)
          await cluster.kubectl(['delete', 'tenants', '--all', '-n', name, '--timeout=300s']);
      }
      await Promise.all(namespaces.filter((name) => name !== SYSTEM).map(remove));
      if (installed) await helm(['uninstall', 'tenantry', '--ignore-not-found']);
      if (namespaces.includes(SYSTEM)) await remove(SYSTEM);
    },
  };
  return cluster;
}
