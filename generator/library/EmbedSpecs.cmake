# cmake -DFOLDER=specs -DOUTPUT=shipped.c -P EmbedSpecs.cmake
# Writes the `shipped_files` of files.h.

file(GLOB_RECURSE paths RELATIVE "${FOLDER}" "${FOLDER}/*.yaml")
set(text "#include \"generator/library/files.h\"\n")
set(rows "")
set(count 0)
foreach(path IN LISTS paths)
  math(EXPR count "${count} + 1")
  file(READ "${FOLDER}/${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
  string(APPEND text "static const unsigned char file${count}[] = {\n${bytes}0};\n")
  string(APPEND rows "{\"${path}\", file${count}, sizeof file${count} - 1},\n")
endforeach()
file(WRITE "${OUTPUT}" "${text}const ShippedFile shipped_files[] = {\n${rows}{0}};\n")
