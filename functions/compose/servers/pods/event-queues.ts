import type { Layout } from '../layout.ts';

/** RustFS takes only a folder that exists, and would list any other on a data volume as a bucket. */
const SYSTEM_FOLDER = '.rustfs.sys';

/** Undefined unless every server has its first volume at the same path, since a target has one folder for all. */
export function queueFolderOf(layout: Layout): string | undefined {
  const [path, another] = new Set(layout.pools.map((pool) => layout.volumePath(pool, 0)));
  return path && !another ? `${path}/${SYSTEM_FOLDER}` : undefined;
}
