import type { Option } from 'commander';

export interface CommandDefinition {
  usage: string;
  summary: string;
  example: string;
  options: Option[];
  /** Loaded on use: the Kubernetes client alone takes most of a second. */
  load(): Promise<{ run(options: never, operands: string[]): Promise<void> | void }>;
}
