import { Option } from 'commander';
import { bandwidth, byteCount, duration, flag, names, url, wholeNumber } from '../flags.ts';
import { caFile, cluster, fileNamespace, textOrJson } from '../options.ts';
import type { CommandDefinition } from './definition.ts';

const common = (): Option[] => [
  new Option('--cluster', 'read the resources and Secrets from the cluster, in place of files'),
  new Option(
    '--store <namespace/name>',
    'the store that has the tier; needed if several stores declare it, or none does',
  ),
  flag('--buckets <names>', 'only these buckets, with commas between (default: all)', names),
  flag('--bwlimit <rate>', 'the most bytes a second, such as 50M', bandwidth),
  flag('--transfers <count>', 'how many objects to work on at once', wholeNumber(1, 256), '16'),
  textOrJson(),
  fileNamespace(),
  flag('--endpoint <url>', 'reach the server here, such as through a port-forward', url),
  caFile(),
  flag(
    '--request-timeout <duration>',
    'the deadline of each call to storage; a call about an object gets five times as long',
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
    options: [new Option('--read-all', 'read each version whole, and not only its last byte'), ...common()],
    load: () => import('../commands/tier-verify.ts'),
  },
  {
    usage: 'drain <tier> [file...]',
    summary: 'bring each version on a tier back to the server, as it was; exits 1 if any is left',
    example: 'tenantry tier drain COLD --cluster --dry-run',
    options: [
      new Option(
        '--dry-run',
        'only report; exits 2 if there are versions on the tier, or something would stop the drain',
      ),
      new Option(
        '--writers-stopped',
        'promise that apps have stopped writing, and also drain the versions that need this promise',
      ),
      new Option('--relay', 'pass the bytes through this command where the server cannot copy a version exactly'),
      new Option('--max-bytes <size>', 'bring back at most this much, such as 500G').argParser(byteCount),
      ...common(),
    ],
    load: () => import('../commands/tier-drain.ts'),
  },
];
