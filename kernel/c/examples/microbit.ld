MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 16K
}

ENTRY(reset)

SECTIONS
{
  /* The first two vectors are the top of the stack and the entry point, in Thumb mode. */
  .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)) LONG(reset | 1) *(.text*) *(.rodata*) } > FLASH
  .bss (NOLOAD) : { *(.bss*) } > RAM
  /DISCARD/ : { *(.ARM.exidx*) }
}

/* Tells poolgauge's tests how to emulate the image. */
"qemu-machine:microbit" = 0;
