# cmake -DFOLDER=path -DVISIBLE=a,b -P CheckIncludes.cmake
# Fails if a file under FOLDER includes from a folder of generator/ that VISIBLE does not list.
string(REPLACE "," "|" visible "${VISIBLE}")
file(GLOB_RECURSE files "${FOLDER}/*.[ch]")
foreach(file IN LISTS files)
  file(STRINGS "${file}" lines REGEX "^#include \"generator/[a-z_]+/")
  list(FILTER lines EXCLUDE REGEX "\"generator/(${visible})/")
  if(lines)
    message(FATAL_ERROR "${file} has ${lines}, but that folder is not below its own")
  endif()
endforeach()
