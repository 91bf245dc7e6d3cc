import type { Pool, Variable } from './servers.ts';

export const SET_SIZE_VARIABLE = 'RUSTFS_ERASURE_SET_DRIVE_COUNT';
export const PARITY_VARIABLE = 'RUSTFS_STORAGE_CLASS_STANDARD';
export const REDUCED_PARITY_VARIABLE = 'RUSTFS_STORAGE_CLASS_RRS';

const SET_SIZES = Array.from({ length: 15 }, (_, index) => index + 2);

/** How RustFS spreads each object over the drives of a pool. */
export interface Erasure {
  setSize: number;
  parity: number;
}

export function drivesOf({ servers, persistence }: Pool): number {
  return servers * persistence.volumesPerServer;
}

/** The sizes of erasure set that divide the pool's drives, and load its servers evenly. */
export function possibleSetSizes(pool: Pool): number[] {
  const isEven = (size: number): boolean => pool.servers % size === 0 || size % pool.servers === 0;
  return SET_SIZES.filter((size) => drivesOf(pool) % size === 0 && isEven(size));
}

/** Of several variables with one name, the last counts, as in a container. */
export function variableIn(env: Variable[] | undefined, name: string): Variable | undefined {
  return env?.findLast((variable) => variable.name === name);
}

/** A variable's value. Undefined where only the kubelet knows it: from a Secret, or with $(OTHER) in it. */
export function knownValue(env: Variable[] | undefined, name: string): string | undefined {
  const value = variableIn(env, name)?.value;
  return value?.includes('$(') ? undefined : value;
}

/** The number in a storage class such as EC:2. */
export function parityIn(storageClass: string | undefined): number | undefined {
  const digits = /^EC:(\d+)$/.exec(storageClass ?? '')?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function erasureOf(pool: Pool, env: Variable[] | undefined): Erasure {
  const setSize = Number(variableIn(env, SET_SIZE_VARIABLE)?.value) || (possibleSetSizes(pool).at(-1) ?? 1);
  const automatic = Math.min(Math.floor(setSize / 2), 4);
  return { setSize, parity: parityIn(variableIn(env, PARITY_VARIABLE)?.value) ?? automatic };
}

/** How many of a pool's servers can be down while every erasure set still takes writes. */
export function spareServers(pool: Pool, env: Variable[] | undefined): number {
  const { setSize, parity } = erasureOf(pool, env);
  // A write needs a majority, even where half of the drives would hold the data.
  const spareDrives = parity * 2 === setSize ? parity - 1 : parity;
  return Math.floor(spareDrives / Math.max(1, setSize / pool.servers));
}
