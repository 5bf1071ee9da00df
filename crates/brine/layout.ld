SECTIONS { .text.usual : { *(.text.startup .text.startup.*) } } INSERT BEFORE .text;
