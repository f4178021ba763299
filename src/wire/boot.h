/* What the launcher and sandpen-init agree on about a microVM.
 *
 * The guest boots, writes one byte to the door and waits. That is when a template is saved. The first byte
 * that it reads tells it that it is a copy, with real disks, which it then mounts. */
#pragma once

/* In the initramfs. The modules' names sort in the order of loading. */
#define BOOT_PROGRAM "sandpen-init"
#define BOOT_AGENT "sandpen-agent"
#define BOOT_MODULES "modules"

/* The one file of a sealed agent's image. */
#define BOOT_SEALED_MARK ".sandpen-sealed"

/* On the kernel's command line, and so in the first process's environment: the ceiling on its processes. */
#define BOOT_MEMORY_VARIABLE "sandpen_memory_mib"

/* The serial numbers of the block devices. */
#define BOOT_IMAGE_SERIAL "image"
#define BOOT_DISK_SERIAL "disk"
#define BOOT_VOLUME_SERIAL "volume%zu"
