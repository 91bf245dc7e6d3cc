import { newKeys } from '../../support/manifests.ts';
import { eventually, mustRun, tempDir } from '../../support/processes.ts';
import { tool } from '../../support/tools.ts';

export const POD_SECURITY = {
  runAsNonRoot: true,
  runAsUser: 1000,
  fsGroup: 1000,
  seccompProfile: { type: 'RuntimeDefault' },
};
export const CONTAINER_SECURITY = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };

/** MinIO in a pod, on a claim. It has `external` and `keys` for a Tenant, and `mcAs` for MinIO's own client. */
export async function startMinioPod(cluster) {
  const image =
    process.env.PODS_MINIO_IMAGE ??
    (await cluster.loadImage('local.test/minio:1', { files: { '/usr/bin/minio': tool('minio') } }));
  const [space, keys] = [await cluster.namespace(), newKeys('root')];
  const metadata = { name: 'minio', namespace: space, labels: { app: 'minio' } };
  const env = {
    MINIO_ROOT_USER: keys.accesskey,
    MINIO_ROOT_PASSWORD: keys.secretkey,
    MINIO_UPDATE: 'off',
    MINIO_BROWSER: 'off',
    HOME: '/tmp',
  };
  const container = {
    name: 'minio',
    image,
    command: ['minio', 'server', '/data/drive'],
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    securityContext: CONTAINER_SECURITY,
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
    readinessProbe: { httpGet: { path: '/minio/health/cluster', port: 9000 }, periodSeconds: 1 },
  };
  const pod = {
    enableServiceLinks: false,
    securityContext: POD_SECURITY,
    containers: [container],
    volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'minio' } }],
  };
  const object = (kind, spec) => ({ apiVersion: 'v1', kind, metadata, spec });
  await cluster.kube.apply(
    object('PersistentVolumeClaim', { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }),
    object('Service', { selector: metadata.labels, ports: [{ port: 9000 }] }),
    object('Pod', pod),
  );
  await cluster.kubectl(['wait', '-n', space, '--for=condition=Ready', 'pod/minio', '--timeout=180s']);
  const [address, home] = [await cluster.reach(space, 'minio', 9000), tempDir()];

  /** The server is the alias `s`. */
  const mcAs =
    ({ accesskey, secretkey }) =>
    (args, input) =>
      mustRun(tool('mc'), ['--config-dir', home, ...args], {
        env: { MC_HOST_s: `http://${accesskey}:${secretkey}@${address}`, MC_UPDATE: 'off' },
        input,
      });
  await eventually(() => mcAs(keys)(['ls', 's']));
  return { namespace: space, keys, mcAs, external: { backend: 'minio', endpoint: `http://minio.${space}.svc:9000` } };
}
