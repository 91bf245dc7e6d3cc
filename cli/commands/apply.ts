import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { applyAll } from '../offline/apply.ts';
import { summarize, type Result } from '../offline/results.ts';
import { Workspace, type WorkspaceOptions } from '../offline/workspace.ts';
import { block } from '../output/plan-formats.ts';
import { warnOfIsolation } from '../servers.ts';

type Options = WorkspaceOptions & { namespace: string; parallelism: number; timeout: number; requestTimeout: number };

export async function run(options: Options, paths: string[]): Promise<void> {
  const requestTimeout = Math.min(options.requestTimeout, options.timeout);
  const workspace = await Workspace.of(await readManifests(paths, options.namespace), { ...options, requestTimeout });
  stopOnErrors(workspace.errors);
  workspace.secretFile?.checkWritable();
  const stores = [...workspace.stores.values()];
  const total = stores.reduce((count, { items }) => count + items.length, 0);
  let finished = 0;
  const report = (result: Result): Result => {
    const text = `[${result.kind === 'ObjectStore' ? finished : ++finished}/${total}] ${block(result, stores.length > 1)}`;
    if (result.error) console.error(text);
    else if (result.changes.length > 0 || result.note) console.log(text);
    return result;
  };

  const { changed, unchanged, failed } = summarize(await applyAll(workspace, options, report));
  for (const [key, { session }] of workspace.stores) await warnOfIsolation(key, session.backend);
  const skipped = finished < total ? `, ${total - finished} not tried` : '';
  console.log(
    changed + failed === 0
      ? `No changes. Items that already match: ${unchanged}.`
      : `Applied: ${changed} changed, ${unchanged} unchanged, ${failed} failed${skipped}.`,
  );
  process.exitCode = failed > 0 ? 1 : 0;
}
