import { readManifests, stopOnErrors } from '../manifests/manifests.ts';
import { Workspace } from '../offline/workspace.ts';

export async function run({ namespace }: { namespace: string }, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, namespace);
  stopOnErrors((await Workspace.of(manifests, { partial: true })).errors);
  const count = manifests.resources.length;
  console.log(count === 1 ? '1 resource is valid' : `${count} resources are valid`);
}
