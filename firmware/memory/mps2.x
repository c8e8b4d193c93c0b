/* The board has 4 MiB of each. Free RAM is painted for every job, so only what is needed is declared. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 256K
  RAM : ORIGIN = 0x20000000, LENGTH = 144K
}

/* Tells the host how to emulate the image. */
"qemu-machine:mps2-an386" = 0;
