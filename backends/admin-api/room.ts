import { isObject } from '../../schemas/values/json.ts';
import type { Room } from '../contract/tiers.ts';
import type { AdminApi } from './client.ts';

interface Drive {
  totalspace?: number;
  availspace?: number;
  pool_index?: number;
}

interface ErasureCode {
  /** For each pool, how many drives of a set hold data. */
  StandardSCData?: number[] | null;
  StandardSCParity?: number | null;
}

/** MinIO and RustFS spell the same reply each its own way. */
interface StorageInfo {
  Disks?: Drive[];
  Backend?: ErasureCode;
  info?: { disks?: Drive[]; backend?: ErasureCode };
}

export async function readRoom(admin: AdminApi): Promise<Room> {
  const isInfo = (value: unknown): boolean => isObject(value) && ('Disks' in value || 'info' in value);
  const reply = await admin.get<StorageInfo>('read free space', ['storageinfo'], { isList: true }, isInfo);
  const code = reply?.Backend ?? reply?.info?.backend;
  const room = { freeBytes: 0, totalBytes: 0 };
  for (const { totalspace = 0, availspace = 0, pool_index: pool = 0 } of reply?.Disks ?? reply?.info?.disks ?? []) {
    const data = code?.StandardSCData?.[pool] ?? 1;
    const share = data / (data + (code?.StandardSCParity ?? 0));
    room.freeBytes += Math.floor(availspace * share);
    room.totalBytes += Math.floor(totalspace * share);
  }
  return room;
}
