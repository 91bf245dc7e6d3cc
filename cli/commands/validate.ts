import { readManifests, stopOnErrors } from '../manifests/manifests.ts';

export async function run({ namespace }: { namespace: string }, paths: string[]): Promise<void> {
  const manifests = await readManifests(paths, namespace);
  if (manifests.resources.length === 0) stopOnErrors(manifests.errors);
  // Loaded only now, so that a file that cannot be read is refused at once.
  const { Workspace } = await import('../offline/workspace.ts');
  stopOnErrors((await Workspace.of(manifests, { partial: true })).errors);
  const count = manifests.resources.length;
  console.log(count === 1 ? '1 resource is valid' : `${count} resources are valid`);
}
