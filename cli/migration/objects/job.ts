import type { Backend } from '../../../backends/backend.ts';
import type { BucketObjects } from '../../../backends/objects.ts';
import { recode, type KubeObject } from '../../../schemas/resource.ts';
import { STAMP, type BucketPair } from './pairs.ts';
import { copyFlags, remoteVariables, trustedBy, type Pace } from './rclone.ts';

export interface JobShape extends Pace {
  name: string;
  namespace: string | undefined;
  pods: number;
  image: string;
  /** Some names were accepted as a loss, so rclone is bound to fail on them. */
  hasLostNames: boolean;
}

const CA_FOLDER = '/etc/migration';

/** Each pod copies the names whose hash is its own. It overwrites nothing: the last run of migrate sees to what has changed. */
function script({ pods, hasLostNames, ...pace }: JobShape): string {
  const flags = [
    ...copyFlags(pace),
    '--stats=10s',
    '--ignore-existing',
    `--hash-filter="$JOB_COMPLETION_INDEX/${pods}"`,
    `--metadata-set="${STAMP}=$3"`,
  ];
  const copy = `rclone copy "$1" "$2" ${flags.join(' ')} || code=${hasLostNames ? 0 : 1}`;
  return `code=0; while [ $# -gt 0 ]; do ${copy}; shift 3; done; exit $code`;
}

/** An Indexed Job, and the Secret with its keys. */
export function jobFor(
  pairs: BucketPair[],
  [from, to]: [Backend, Backend],
  shape: JobShape,
): { job: KubeObject; secret: KubeObject } {
  const remotes = new Map<string, string>();
  const variables: Record<string, string> = {};
  const pathOn = (side: string, backend: Backend, { keys }: BucketObjects, bucket: string): string => {
    const remote = remotes.get(side + keys.accessKey) ?? `${side}${remotes.size}`;
    remotes.set(side + keys.accessKey, remote);
    Object.assign(variables, remoteVariables(remote, backend, keys, side === 'from' ? 'source' : 'destination'));
    return `${remote}:${bucket}`;
  };
  const args = pairs.flatMap(({ name, source, destination, stamp }) => [
    pathOn('from', from, source, name),
    pathOn('to', to, destination as BucketObjects, name),
    stamp,
  ]);

  const { name, namespace, pods, image } = shape;
  const ca = trustedBy([from, to]);
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace },
    data: recode({ ...variables, ...(ca && { 'ca.crt': ca }) }, 'utf8', 'base64'),
  };
  const container = {
    name: 'rclone',
    image,
    command: ['sh', '-ec', script(shape), 'copy', ...args],
    env: [
      ...Object.keys(variables).map((key) => ({ name: key, valueFrom: { secretKeyRef: { name, key } } })),
      ...(ca ? [{ name: 'RCLONE_CA_CERT', value: `${CA_FOLDER}/ca.crt` }] : []),
    ],
    volumeMounts: ca && [{ name: 'ca', mountPath: CA_FOLDER }],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
  const pod = {
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container],
    volumes: ca && [{ name: 'ca', secret: { secretName: name, items: [{ key: 'ca.crt', path: 'ca.crt' }] } }],
  };
  const spec = {
    completionMode: 'Indexed',
    completions: pods,
    parallelism: pods,
    backoffLimitPerIndex: 3,
    template: { spec: pod },
  };
  return { job: { apiVersion: 'batch/v1', kind: 'Job', metadata: { name, namespace }, spec }, secret };
}
