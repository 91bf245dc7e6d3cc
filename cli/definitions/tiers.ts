import { Option } from 'commander';
import { bandwidth, byteCount, duration, flag, names, url, wholeNumber } from '../flags.ts';
import { caFile, cluster, fileNamespace, textOrJson } from '../options.ts';
import type { CommandDefinition } from './definition.ts';

const common = (): Option[] => [
  new Option('--cluster', 'in place of files, the live resources, with Secrets from the cluster'),
  new Option('--store <namespace/name>', 'the store that has the tier, if that is not clear'),
  flag('--buckets <names>', 'only these, with commas between (default: all)', names),
  flag('--bwlimit <rate>', 'the most bytes a second, such as 50M', bandwidth),
  flag('--transfers <count>', 'the most objects at once', wholeNumber(1, 256), '16'),
  textOrJson(),
  fileNamespace(),
  flag('--endpoint <url>', 'reach the server here, such as through a port-forward', url),
  caFile(),
  flag(
    '--request-timeout <duration>',
    'the deadline of each call; one about an object gets five times that',
    duration,
    '1m',
  ),
  ...cluster(),
];

/** The commands under `tenantry tier`. */
export const tierCommands = (): CommandDefinition[] => [
  {
    usage: 'verify <tier> [file...]',
    summary: 'check that each version on a tier can still be read; exits 2 if one cannot',
    example: 'tenantry tier verify COLD tenant.yaml secrets.yaml',
    options: [new Option('--read-all', 'read every byte, and not only the last'), ...common()],
    load: () => import('../commands/tier-verify.ts'),
  },
  {
    usage: 'drain <tier> [file...]',
    summary: 'bring each version on a tier back to the server, as it was; exits 1 if any is left',
    example: 'tenantry tier drain COLD --cluster --dry-run',
    options: [
      new Option('--dry-run', 'only report; exits 2 if the tier has versions, or something is in the way'),
      new Option('--writers-stopped', "also rewrite the versions for which the server could undo an app's write"),
      new Option('--relay', 'pass the bytes through this command where the server cannot copy a version exactly'),
      new Option('--max-bytes <size>', 'bring back at most this much, such as 500G').argParser(byteCount),
      ...common(),
    ],
    load: () => import('../commands/tier-drain.ts'),
  },
];
