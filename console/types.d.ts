// What the console reads of the API's answers. docs/openapi.yaml has the whole.

import { IconName } from "./parts/icons.js";
import { View } from "./view.js";

export type Role = "owner" | "full" | "read-only" | "approver";

export interface Page {
  /** Its address is /console/NAME, or /console/NAME/ID... with `hasId`. */
  name: string;
  hasId?: boolean;
  title: string;
  /** Only a page with one is in the sidebar. */
  icon?: IconName;
  /** Who is offered it. The server decides what they get. */
  roles: Role[];
  /** What the sidebar shows beside it, if not empty. */
  count?(): Promise<string>;
  open(view: View): void;
}

export interface Key {
  id: string;
  name: string;
  role: Role;
  project: string;
  state: "active" | "expired" | "revoked";
  daily_limit_micros: number | null;
  spent_today_micros: number;
  reserved_micros: number;
  expires_at: string | null;
}

export interface Login {
  code: string;
  name: string;
  address: string;
  expires_at: string;
}

export interface Sandbox {
  id: string;
  name: string | null;
  project: string;
  key_id: string;
  state: "starting" | "running" | "pausing" | "paused" | "waking" | "stopping" | "stopped";
  isolation: string;
  image: string;
  labels: Record<string, string>;
  vcpu: number;
  memory_mib: number;
  disk_mib: number;
  max_processes: number;
  on_lease_end: string;
  cost_micros: number;
  created_at: string;
  expires_at: string;
  stopped_at: string | null;
  stop_reason: string | null;
  forked_from: string | null;
  untrusted: boolean;
  untrusted_reason: string | null;
  pause: { retained_until: string } | null;
  usage?: { disk_bytes: number; processes: number; memory_kills: number } | null;
}

export interface Sample {
  sampled_at: string;
  cpu_ms: number;
  memory_bytes: number;
  cost_micros: number;
}

export interface Network {
  internet: boolean;
  allow: string[] | null;
  deny: string[] | null;
  secrets: string[];
}

export interface Entry {
  name: string;
  path: string;
  type: "file" | "directory" | "symlink" | "other";
  size: number;
  modified_at: string;
  target: string | null;
}

export interface Preview {
  id: string;
  port: number;
  origin: string;
  url: string;
  expires_at: string;
}

export interface Amounts {
  cost_micros: number;
  running_ms: number;
  cpu_ms: number;
  free_ms: number;
}

export type UsageRow = Amounts & Record<"day" | "key_id" | "key_name" | "project" | "sandbox" | "label", string | null>;

export interface UsageReport {
  since: string;
  until: string;
  rows: UsageRow[];
  total: Amounts;
  vcpu_hour_micros: number;
  gib_hour_micros: number;
}

export interface AuditRecord {
  sequence: number;
  at: string;
  type: string;
  key_id: string | null;
  sandbox: string | null;
  subject: string | null;
  agent: string | null;
  task: string | null;
  outcome: string | null;
  /** Its fields depend on the type. */
  detail: Record<string, any>;
}

export interface ImportWarning {
  image: string;
  project: string;
  runs: number;
  missing_imports: number;
  rate: number;
  earlier_rate: number;
  modules: { name: string; count: number }[];
  recipe: object | null;
}

export interface Stats {
  buckets: { start: string; outcomes: Record<string, number> }[];
  total: Record<string, number>;
  warnings: ImportWarning[];
}

/** An agent, or with `members` a channel. */
export interface Group {
  id: string;
  name: string;
  handle: string;
  project: string;
  members?: { agent: string; agent_id: string; engage: string }[];
  provider?: string;
  model?: string | null;
  tools?: string[];
  hands_to?: string[];
  warnings?: { message: string; hint: string | null }[];
}

export interface Conversation {
  id: string;
  group_id: string;
  thread: string;
}

export interface Message {
  id: string;
  kind: "message" | "answer" | "handoff" | "notice";
  content: string;
  timestamp: string;
  sender: string | null;
  receiver: string | null;
  untrusted: boolean;
  conversationId: string;
  cursor: string;
}

export interface Approval {
  id: string;
  kind: string;
  state: "pending" | "approved" | "denied" | "withdrawn" | "expired";
  summary: string;
  /** Its fields depend on the kind. A list has neither it nor the digest. */
  change: Record<string, any> | null;
  digest: string | null;
  note: string | null;
  project: string;
  key_id: string;
  prompted_by: string | null;
  agent_id: string | null;
  sandbox_id: string | null;
  untrusted: boolean;
  created_at: string;
  expires_at: string;
  decided_at: string | null;
  decided_by: string | null;
}
