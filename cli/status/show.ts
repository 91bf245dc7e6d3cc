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
  const { visible, unseen } = await lookAround(cluster, namespace);
  const where = namespace ? `namespace ${namespace}` : 'any namespace';
  const none = name ? `no Tenant named ${name} in ${where}` : `no Tenant or other resource of Tenantry's in ${where}`;
  const format = (overview: Overview): string => {
    if (output === 'json') {
      const report = { ready: isAllReady(overview), resources: [...overview.states.values()], unseen };
      return JSON.stringify(report, null, watch ? 0 : 2);
    }
    const hidden = unseen.length > 0 ? `\n\nNot seen, for lack of rights: ${unseen.join('; ')}.` : '';
    return (statusTrees(overview) || none) + hidden;
  };
  let overview = overviewOf(resourcesIn(visible), { namespace, name });
  if (overview.families.length === 0 && name && !watch) throw new UserError(`${none}: check -n and --context`);
  let shown = format(overview);
  console.log(shown);

  if (watch && !(check && isAllReady(overview))) {
    const allReady = new AbortController();
    const signal = AbortSignal.any([shutdownSignal(), allReady.signal]);
    await follow(cluster, visible, signal, (resources: Resources) => {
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
