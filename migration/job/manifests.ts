import type { Lacks } from '../../backends/contract/capabilities.ts';
import type { BucketEntry } from '../../schemas/kinds/bucket/bucket.ts';
import { API_VERSION, recode, type KubeObject } from '../../schemas/resource.ts';
import { toYaml } from '../../text/yaml.ts';
import type { Side } from '../sides.ts';

/** What each pod is to copy. */
export interface JobPlan {
  pods: number;
  buckets: BucketEntry[];
  lacks?: Lacks;
}

const FOLDER = '/etc/migration';

function fileOf({ store: { metadata, spec }, secrets }: Side): string {
  const { name, namespace } = metadata;
  return toYaml({ apiVersion: API_VERSION, kind: 'ObjectStore', metadata: { name, namespace }, spec }, ...secrets);
}

/**
 * An Indexed Job whose pods run `migrate` with `flags`, each on a share of the names, and the Secret with its
 * files.
 */
export function jobFor(
  from: Side,
  to: Side,
  plan: JobPlan,
  image: string,
  flags: string[],
): { job: KubeObject; secret: KubeObject } {
  const metadata = { name: `${to.store.metadata.name}-migration`, namespace: to.store.metadata.namespace };
  const files = { 'from.yaml': fileOf(from), 'to.yaml': fileOf(to), 'plan.json': JSON.stringify(plan) };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata, data: recode(files, 'utf8', 'base64') };
  const paths = [
    `--from=${FOLDER}/from.yaml`,
    `--to=${FOLDER}/to.yaml`,
    `--job-plan=${FOLDER}/plan.json`,
    '--out=/tmp/out',
  ];
  const container = {
    name: 'migrate',
    image,
    args: ['migrate', ...paths, ...flags],
    volumeMounts: [
      { name: 'files', mountPath: FOLDER, readOnly: true },
      { name: 'lists', mountPath: '/tmp' },
    ],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
  const pod = {
    restartPolicy: 'Never',
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container],
    volumes: [
      { name: 'files', secret: { secretName: metadata.name } },
      { name: 'lists', emptyDir: {} },
    ],
  };
  const spec = {
    completionMode: 'Indexed',
    completions: plan.pods,
    parallelism: plan.pods,
    backoffLimitPerIndex: 3,
    template: { spec: pod },
  };
  return { job: { apiVersion: 'batch/v1', kind: 'Job', metadata, spec }, secret };
}
