import type { Setting } from '../../../../backends/contract/backend.ts';
import { encryption } from './encryption.ts';
import { lifecycle } from './lifecycle.ts';
import { policy } from './policy.ts';
import { objectQuota, quota } from './quota.ts';
import { retention } from './retention.ts';
import type { BucketSetting } from './setting.ts';
import { tags } from './tags.ts';
import { versioning } from './versioning.ts';
import { aliases } from './aliases.ts';
import { cors } from './cors.ts';
import { notifications } from './notifications.ts';
import { replication } from './replication.ts';
import { website } from './website.ts';

/** In the order of writing: each comes after those that it needs. */
export const SETTINGS: BucketSetting[] = Object.values<BucketSetting>({
  policy,
  versioning,
  retention,
  encryption,
  quota,
  objectQuota,
  tags,
  lifecycle,
  cors,
  aliases,
  website,
  notifications,
  replication,
} satisfies Record<Setting, BucketSetting>);
