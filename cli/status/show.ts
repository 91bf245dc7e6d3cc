import { UserError } from '../../failures/user-error.ts';
import type { LiveCluster, Resources } from '../../kube/live.ts';
import { follow, lookAround, resourcesIn } from '../../kube/watch.ts';
import { aborted, shutdownSignal } from '../serving/process.ts';
import { isAllReady, overviewOf, type Overview } from './overview.ts';
import { statusTrees } from './tree.ts';

export interface StatusOptions {
  watch?: boolean;
  /** With `watch`, stops when all is ready. */
  check?: boolean;
  output: 'text' | 'json';
}

/** Prints the status, and with `watch` each change of it. Tells whether all was ready at the end. */
export async function showStatus(
  cluster: LiveCluster,
  namespace: string | undefined,
  name: string | undefined,
  { watch, check, output }: StatusOptions,
): Promise<boolean> {
  const { sights, unseen } = await lookAround(cluster, namespace);
  const where = namespace ? `namespace ${namespace}` : 'any namespace';
  const none = name ? `no Tenant named ${name} in ${where}` : `no Tenant or other resource of Tenantry's in ${where}`;
  const format = (overview: Overview): string => {
    if (output === 'json')
      return JSON.stringify(
        { ready: isAllReady(overview), resources: [...overview.states.values()], unseen },
        null,
        watch ? 0 : 2,
      );
    return [
      statusTrees(overview) || none,
      ...(unseen.length > 0 ? [`Not seen, for lack of rights: ${unseen.join('; ')}.`] : []),
    ].join('\n\n');
  };
  let overview = overviewOf(resourcesIn(sights), { namespace, name });
  if (overview.families.length === 0 && name && !watch) throw new UserError(`${none}: check -n and --context`);
  let shown = format(overview);
  console.log(shown);

  if (watch && !(check && isAllReady(overview))) {
    const allReady = new AbortController();
    const signal = AbortSignal.any([shutdownSignal(), allReady.signal]);
    await follow(cluster, sights, signal, (resources: Resources) => {
      overview = overviewOf(resources, { namespace, name });
      const text = format(overview);
      if (text !== shown) {
        if (output === 'text') console.clear();
        console.log(output === 'text' ? `\n${text}` : text);
        shown = text;
      }
      if (check && isAllReady(overview)) allReady.abort();
    });
    await aborted(signal);
  }
  return isAllReady(overview);
}
